-- When a key no longer holds, a survey works out which of the logged changes still describe rows of the source.
--
-- A table with a new file was either emptied, or rewritten with its rows. Its files are its generations. If it now
-- holds just the ratings that were logged since some generation began, it was empty then, and all that is older is
-- void. To count that far costs no more than what was written since.

CREATE TYPE @extschema@._generation AS (
    key text, part integer, leaf regclass, stamp jsonb, doubt text, is_behind boolean
);

COMMENT ON TYPE @extschema@._generation IS 'What a survey found of one key.';

CREATE OR REPLACE FUNCTION @extschema@._leaves()
RETURNS TABLE (leaf regclass, key text, is_behind boolean)
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT FROM (SELECT FROM @extschema@._source_rows OFFSET 0) AS unread WHERE false;  -- for its lock
    -- The catalog is read under the query's snapshot, whereas the function knows the latest file.
    SELECT DISTINCT member, @extschema@._key(member), (relfilenode <> pg_relation_filenode(member)) IS true
    FROM unnest(@extschema@._tables_under(@extschema@._source_table())) AS top, @extschema@._family(top) AS member
    LEFT JOIN pg_class ON pg_class.oid = member
    WHERE pg_relation_filenode(member) IS NOT NULL AND coalesce(relkind, 'r') = 'r' AND relfilenode IS DISTINCT FROM 0;
$$;

COMMENT ON FUNCTION @extschema@._leaves IS
'The tables that hold the source''s rows, and whether each is newer than this snapshot, which then finds it empty.';

CREATE OR REPLACE FUNCTION @extschema@._stamp(leaf regclass)
RETURNS jsonb
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (
        SELECT jsonb_build_object(
            'triggers', ARRAY(
                SELECT oid || '/' || xmin FROM pg_trigger
                WHERE tgrelid = ANY(ARRAY(SELECT pg_partition_ancestors(leaf)) || leaf)
                    AND starts_with(tgname, '@trigger@_')
                ORDER BY oid
            ),
            'columns', array_agg(attnum || '/' || xmin),
            'types', string_agg(atttypid || '/' || atttypmod, ' ' ORDER BY attnum),
            'is_retyped', bool_or(xmin = (SELECT xmin FROM pg_class WHERE oid = leaf))
        )
        FROM pg_attribute WHERE attrelid = @extschema@._source_table() AND attnum > 0 AND NOT attisdropped
    );
END
$$;

COMMENT ON FUNCTION @extschema@._stamp IS 'What the catalogs say of a table''s triggers and of the source''s columns.';

CREATE OR REPLACE FUNCTION @extschema@._was_bypassed(old jsonb, new jsonb, has_new_file boolean)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    -- A table that joins or leaves a parent has every column written, and keeps no other trace. So does a retyped one.
    SELECT old -> 'triggers' <> new -> 'triggers'
        OR NOT old -> 'columns' ?| ARRAY(SELECT jsonb_array_elements_text(new -> 'columns'))
            AND NOT (has_new_file AND (
                new -> 'is_retyped' = 'true' OR NOT starts_with(new ->> 'types', old ->> 'types')
            ));
$$;

COMMENT ON FUNCTION @extschema@._was_bypassed IS 'Whether writes between two stamps may have gone past our triggers.';

CREATE OR REPLACE FUNCTION @extschema@._checksum(item_id @item_id@, n bigint, total numeric)
RETURNS numeric
LANGUAGE sql IMMUTABLE
RETURN hashtext(coalesce(item_id::text, '')) * (total + n * 0.7654321);

COMMENT ON FUNCTION @extschema@._checksum IS
'Adds up to the same for some ratings as for the changes that led to them.';

CREATE OR REPLACE FUNCTION @extschema@._count_leaf(
    leaf regclass, enough bigint, at_most bigint, OUT n bigint, OUT checksum numeric
)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET enable_seqscan = on
AS $$
BEGIN
    IF enough > at_most THEN
        RAISE program_limit_exceeded;
    END IF;
    EXECUTE format(
        $q$SELECT count(*), coalesce(sum(@extschema@._checksum(item_id, 1, rating::numeric)), 0)
        FROM (SELECT r.* FROM %s AS written, %s AS r WHERE written.tableoid = $1 LIMIT $2) AS some_rows$q$,
        CASE
            WHEN has_table_privilege(leaf, 'SELECT') AND NOT row_security_active(leaf)
                AND (SELECT has_schema_privilege(relnamespace, 'USAGE') FROM pg_class WHERE oid = leaf)
            THEN leaf ELSE @extschema@._source_table()
        END,
        @extschema@._rating_call()
    ) INTO n, checksum USING leaf, enough;
END
$$;

COMMENT ON FUNCTION @extschema@._count_leaf IS 'Counts the ratings in one table of the source, up to a number.';

CREATE OR REPLACE FUNCTION @extschema@._survey(at_most bigint DEFAULT NULL)
RETURNS SETOF @extschema@._generation
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    source regclass := @extschema@._source_table();
    is_rebound boolean := NOT EXISTS (SELECT FROM pg_class WHERE oid = @extschema@._own('_source_rows'));
BEGIN
    RETURN QUERY
    WITH leaves AS MATERIALIZED (
        SELECT *, @extschema@._stamp(leaf) AS stamp FROM @extschema@._leaves(), @extschema@._read_key(key)
    ),
    logged AS MATERIALIZED (
        SELECT w.key, sum(change.n) AS n, sum(@extschema@._checksum(change.item_id, change.n, change.total)) AS checksum
        FROM @extschema@._recorded() AS r, @extschema@._waiting(r.pending_from, r.pending_also) AS w
        LEFT JOIN unnest(w.changes) AS change ON true
        WHERE (w.key = ANY(r.keys)) IS NOT true GROUP BY w.key
    ),
    all_keys AS MATERIALIZED (
        SELECT keys.*, its.*
        FROM (
            SELECT key, part.id AS part, part.stamp AS old_stamp, coalesce(n, 0) AS n, coalesce(checksum, 0) AS checksum
            FROM (SELECT * FROM @extschema@._parts WHERE key IS NOT NULL) AS part
            FULL JOIN logged USING (key) FULL JOIN leaves USING (key)
        ) AS keys, @extschema@._read_key(key) AS its
    ),
    -- Which table each key belongs to now. After a restore that goes by name, the recorded one first.
    traced AS MATERIALIZED (
        SELECT k.*, CASE
            WHEN k.file IS NULL THEN NULL
            WHEN source IN (SELECT leaf FROM leaves) THEN source
            WHEN k.is_home THEN k.table_oid
            ELSE (
                SELECT leaf FROM all_keys AS same JOIN leaves USING (name)
                WHERE (same.home, same.table_oid) = (k.home, k.table_oid) ORDER BY same.part, same.file DESC LIMIT 1
            )
        END AS leaf
        FROM all_keys AS k
    ),
    generations AS (
        SELECT *, (sum(n) OVER since)::bigint AS n_since, sum(checksum) OVER since AS checksum_since
        FROM (
            SELECT traced.*, leaves.stamp, leaves.is_behind, CASE
                WHEN traced.file = leaves.file AND traced.is_home THEN 'Infinity'
                WHEN traced.part IS NOT NULL THEN 0
                WHEN traced.is_home THEN traced.file + 2 ^ 32
                ELSE traced.file
            END AS began
            FROM traced JOIN leaves USING (leaf)
        ) AS ordered
        WINDOW since AS (PARTITION BY leaf ORDER BY began DESC)
    ),
    tables AS (
        SELECT
            leaf, bool_or(part IS NOT NULL) AS is_known, bool_or(part IS NOT NULL AND began > 0) AS is_same,
            bool_or(is_behind) AS is_behind, max(n_since) FILTER (WHERE began > 0) AS most,
            bool_or(is_home AND @extschema@._was_bypassed(old_stamp, stamp, has_new_file => began = 0)) AS was_bypassed
        FROM generations GROUP BY leaf
    ),
    counted AS MATERIALIZED (
        SELECT * FROM tables LEFT JOIN LATERAL (
            SELECT * FROM @extschema@._count_leaf(leaf, greatest(most, 0) + 1, at_most)
            WHERE @extschema@._is_watched() AND NOT (is_same OR is_behind OR is_rebound) OFFSET 0
        ) AS found ON true
    ),
    judged AS (
        SELECT g.*, t.is_known, t.was_bypassed, t.n AS n_found, t.most,
            max(g.began) FILTER (
                WHERE t.is_same OR g.began > 0 AND (g.n_since, g.checksum_since) = (t.n, t.checksum)
            ) OVER (PARTITION BY leaf) AS empty_before
        FROM generations AS g JOIN counted AS t USING (leaf)
    )
    SELECT
        key, traced.part, CASE WHEN began >= coalesce(empty_before, 0) THEN judged.leaf END, stamp,
        CASE
            WHEN key = '?' THEN 'a write could not be counted'
            WHEN was_bypassed THEN format('%s had its triggers switched, or was attached to another table', judged.leaf)
            WHEN empty_before IS NULL AND (n_found <= most OR n_found > most AND NOT is_known)
                THEN format('%s holds rows that no trigger saw', judged.leaf)
        END,
        is_rebound OR is_behind IS true
    FROM traced LEFT JOIN judged USING (key) WHERE key <> ''
    UNION ALL
    SELECT NULL, NULL, NULL, NULL, NULL, true WHERE is_rebound;
END
$$;

COMMENT ON FUNCTION @extschema@._survey IS
'A row for each key, old or current, with the table that now holds its rows. That is NULL if they are gone.';
