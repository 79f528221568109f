-- When a key no longer holds, a survey works out which of the logged changes still describe rows of the source.
--
-- A table with a new file was either emptied, or rewritten with its rows. Its files are its generations. If it now
-- holds just as many ratings as were logged since some generation began, it was empty then, and all that is older is
-- void. To count that far costs no more than what was written since.

CREATE OR REPLACE FUNCTION @extschema@._leaves()
RETURNS TABLE (leaf regclass, key text, is_behind boolean)
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT FROM @extschema@._native WHERE false;  -- for its lock
    -- The catalog is read under the query's snapshot, whereas the function knows the latest file.
    SELECT DISTINCT member, @extschema@._key(member), (relfilenode <> pg_relation_filenode(member)) IS true
    FROM unnest(@extschema@._tables_under(@extschema@._source_table())) AS top, @extschema@._family(top) AS member
    LEFT JOIN pg_class ON pg_class.oid = member
    WHERE pg_relation_filenode(member) IS NOT NULL AND coalesce(relkind, 'r') = 'r' AND relfilenode IS DISTINCT FROM 0;
$$;

COMMENT ON FUNCTION @extschema@._leaves IS
'The tables that hold the source''s rows, and whether each got its file after this snapshot, which then finds it empty.';

CREATE OR REPLACE FUNCTION @extschema@._home()
RETURNS text
LANGUAGE sql STABLE
RETURN concat_ws(' ', (pg_control_system()).system_identifier, @extschema@._own('_tally')::oid);

COMMENT ON FUNCTION @extschema@._home IS 'Changes in a restore or pg_upgrade, after which stored oids mean nothing.';

CREATE OR REPLACE FUNCTION @extschema@._stamp(leaf regclass)
RETURNS text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (
        SELECT string_agg(oid || '/' || xmin, ' ' ORDER BY oid) FROM pg_trigger
        WHERE tgrelid = ANY(ARRAY(SELECT pg_partition_ancestors(leaf)) || leaf) AND starts_with(tgname, '@trigger@_')
    );
END
$$;

COMMENT ON FUNCTION @extschema@._stamp IS 'Changes when a trigger that follows a table is switched or made anew.';

CREATE OR REPLACE FUNCTION @extschema@._count_leaf(leaf regclass, enough bigint, at_most bigint)
RETURNS bigint
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET enable_seqscan = on
AS $$
DECLARE
    n bigint;
BEGIN
    IF enough > at_most THEN
        RAISE program_limit_exceeded;
    END IF;
    EXECUTE format(
        'SELECT count(*) FROM (SELECT FROM %s AS written, %s WHERE written.tableoid = $1 LIMIT $2) AS some_rows',
        CASE
            WHEN has_table_privilege(leaf, 'SELECT') AND NOT row_security_active(leaf)
                AND (SELECT has_schema_privilege(relnamespace, 'USAGE') FROM pg_class WHERE oid = leaf)
            THEN leaf ELSE @extschema@._source_table()
        END,
        @extschema@._rating_call()
    ) INTO n USING leaf, enough;
    RETURN n;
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
    is_home boolean := (SELECT home FROM @extschema@._tally) = @extschema@._home();
    is_rebound boolean := NOT EXISTS (SELECT FROM pg_class WHERE oid = @extschema@._own('_native'));
BEGIN
    RETURN QUERY
    WITH leaves AS MATERIALIZED (SELECT *, @extschema@._stamp(leaf) AS stamp FROM @extschema@._leaves()),
    logged AS MATERIALIZED (
        SELECT change.key, sum(change.n) AS n
        FROM @extschema@._recorded() AS r, @extschema@._waiting(r.pending_from, r.pending_also) AS change
        GROUP BY change.key
    ),
    all_keys AS (
        SELECT key, part.id AS part, part.leaf AS old_leaf, part.stamp AS old_stamp, coalesce(logged.n, 0) AS n, leaves.leaf
        FROM (SELECT * FROM @extschema@._parts WHERE key IS NOT NULL) AS part
        FULL JOIN logged USING (key) FULL JOIN leaves USING (key)
    ),
    traced AS MATERIALIZED (
        SELECT k.key, k.part, k.old_stamp, k.n, CASE
            WHEN k.key IN ('', '?') THEN NULL
            WHEN source IN (SELECT leaf FROM leaves) THEN source
            WHEN k.part IS NOT NULL AND is_home THEN k.old_leaf
            ELSE coalesce(
                k.leaf,
                (SELECT leaf FROM leaves WHERE @extschema@._name_in(key) = @extschema@._name_in(k.key) LIMIT 1),
                (SELECT leaf FROM leaves
                    WHERE @extschema@._file_in(key) = @extschema@._file_in(k.key) AND k.part IS NULL LIMIT 1)
            )
        END AS leaf
        FROM all_keys AS k
    ),
    generations AS (
        SELECT *, sum(n) OVER (PARTITION BY leaf ORDER BY began DESC)::bigint AS n_since
        FROM (
            SELECT traced.*, leaves.stamp, leaves.is_behind, CASE
                WHEN @extschema@._file_in(traced.key) = @extschema@._file_in(leaves.key) THEN 'Infinity'
                WHEN traced.part IS NOT NULL THEN 0
                ELSE @extschema@._file_in(traced.key)::numeric
            END AS began
            FROM traced JOIN leaves USING (leaf)
        ) AS ordered
    ),
    tables AS (
        SELECT
            leaf, bool_or(part IS NOT NULL) AS is_known, bool_or(part IS NOT NULL AND began > 0) AS is_same,
            bool_or(is_behind) AS is_behind, bool_or(part IS NOT NULL AND old_stamp IS DISTINCT FROM stamp) AS is_switched,
            max(n_since) FILTER (WHERE began > 0) AS most
        FROM generations GROUP BY leaf
    ),
    counted AS MATERIALIZED (
        SELECT *, CASE
            WHEN @extschema@._is_watched() AND NOT (is_same OR is_behind OR is_rebound)
            THEN @extschema@._count_leaf(leaf, greatest(most, 0) + 1, at_most)
        END AS n_found
        FROM tables
    ),
    judged AS (
        SELECT g.*, t.is_known, t.is_switched, t.n_found, t.most,
            max(g.began) FILTER (WHERE g.began > 0 AND g.n_since = t.n_found OR t.is_same)
                OVER (PARTITION BY leaf) AS empty_before
        FROM generations AS g JOIN counted AS t USING (leaf)
    )
    SELECT
        key, traced.part, CASE WHEN began >= coalesce(empty_before, 0) THEN judged.leaf END, stamp,
        CASE
            WHEN key = '?' THEN 'a write could not be counted'
            WHEN is_switched AND is_home THEN format('triggers were disabled or made anew on %s', judged.leaf)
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
