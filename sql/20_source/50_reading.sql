-- How a query locks the source, and reads one user from it.

CREATE OR REPLACE FUNCTION @extschema@._lock_partitions()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    locking constant text := $q$SELECT FROM pg_partition_tree(@extschema@._source_table())$q$;
BEGIN
    -- To wait for one while holding the others would deadlock with a migration that takes them in another order.
    PERFORM @extschema@._patiently(ARRAY[locking]);
EXCEPTION WHEN lock_not_available THEN
    EXECUTE locking;  -- this transaction is the application's too, so it waits as any query would
END
$$;

COMMENT ON FUNCTION @extschema@._lock_partitions IS 'Locks a partitioned source for reading, all of it at once.';

CREATE OR REPLACE FUNCTION @extschema@._lock_source()
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    binding regclass := @extschema@._binding();
BEGIN
    IF binding IS NULL THEN
        PERFORM @extschema@._require_bound();
    END IF;
    IF pg_partition_root(@extschema@._source_table()) IS NOT NULL THEN
        PERFORM @extschema@._lock_partitions();
    END IF;
    PERFORM FROM (SELECT FROM @extschema@._source_rows OFFSET 0) AS unread WHERE false;
END
$$;

COMMENT ON FUNCTION @extschema@._lock_source IS
'Comes before the state in a query that goes on to read the source, which must not be rewritten in between.';

CREATE OR REPLACE FUNCTION @extschema@._generate_reader()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    reading constant text := $q$
        SELECT array_agg(item_id), array_agg(rating), sum(rating), array_agg(moment)
        FROM @extschema@._source_rows WHERE user_id = id$q$;
    -- Shards and partitions need a plan that knows the id, and Citus joins them to none of our tables.
    is_inlined boolean := @extschema@._is_watched() AND to_regclass('pg_catalog.pg_dist_partition') IS NULL
        AND (SELECT relkind = 'r' FROM pg_class WHERE oid = @extschema@._source_table());
BEGIN
    EXECUTE format(
        $q$CREATE OR REPLACE FUNCTION @extschema@._ratings_by(id @user_id@)
        RETURNS TABLE (rated @item_id@[], ratings float8[], total float8, moments float8[])
        STABLE PARALLEL RESTRICTED ROWS 1 LANGUAGE %s AS %L;
        COMMENT ON FUNCTION @extschema@._ratings_by IS 'Reads a user through the source''s index.';
        CREATE OR REPLACE FUNCTION @extschema@._is_source_inlined() RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
        RETURN %L::boolean;
        COMMENT ON FUNCTION @extschema@._is_source_inlined IS
        'Whether _ratings_by is part of its caller''s statement.'$q$,
        CASE
            WHEN is_inlined THEN 'sql' ELSE 'plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = auto'
        END,
        CASE WHEN is_inlined THEN reading ELSE format('BEGIN RETURN QUERY %s; END', reading) END,
        is_inlined
    );
END
$$;

COMMENT ON FUNCTION @extschema@._generate_reader IS 'Writes _ratings_by and _is_source_inlined for the current source.';
