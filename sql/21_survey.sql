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
'The tables that hold the source''s rows, and whether each is newer than this snapshot, which then finds it empty.';

CREATE OR REPLACE FUNCTION @extschema@._stamp(leaf regclass)
RETURNS text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN concat((
        SELECT string_agg(oid || '/' || xmin, ' ' ORDER BY oid) FROM pg_trigger
        WHERE tgrelid = ANY(ARRAY(SELECT pg_partition_ancestors(leaf)) || leaf) AND starts_with(tgname, '@trigger@_')
    ), '; ', (
        -- A table that joins or leaves a parent has all its columns written at once, and keeps no other trace.
        SELECT min(xmin::text) FROM pg_attribute
        WHERE attrelid = leaf AND attnum > 0 AND NOT attisdropped AND leaf = @extschema@._source_table()
        HAVING count(DISTINCT xmin::text) = 1
    ));
END
$$;

COMMENT ON FUNCTION @extschema@._stamp IS
'An earlier stamp starts with this one, unless the table may have been written past its triggers in between.';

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
    is_rebound boolean := NOT EXISTS (SELECT FROM pg_class WHERE oid = @extschema@._own('_native'));
BEGIN
    RETURN QUERY
    WITH leaves AS MATERIALIZED (
        SELECT *, @extschema@._stamp(leaf) AS stamp FROM @extschema@._leaves(), @extschema@._read_key(key)
    ),
    logged AS MATERIALIZED (
        SELECT change.key, sum(change.n) AS n
        FROM @extschema@._recorded() AS r, @extschema@._waiting(r.pending_from, r.pending_also) AS change
        GROUP BY change.key
    ),
    all_keys AS (
        SELECT key, part.id AS part, part.leaf AS old_leaf, part.stamp AS old_stamp, coalesce(logged.n, 0) AS n
        FROM (SELECT * FROM @extschema@._parts WHERE key IS NOT NULL) AS part
        FULL JOIN logged USING (key) FULL JOIN leaves USING (key)
    ),
    traced AS MATERIALIZED (
        SELECT k.key, k.part, k.old_stamp, k.n, its.file, its.is_home, CASE
            WHEN its.file IS NULL THEN NULL
            WHEN source IN (SELECT leaf FROM leaves) THEN source
            WHEN k.part IS NOT NULL AND its.is_home THEN k.old_leaf
            ELSE coalesce(
                (SELECT leaf FROM leaves WHERE file = its.file AND its.is_home LIMIT 1),
                (SELECT leaf FROM leaves WHERE name = its.name LIMIT 1)
            )
        END AS leaf
        FROM all_keys AS k, @extschema@._read_key(k.key) AS its
    ),
    generations AS (
        SELECT *, sum(n) OVER (PARTITION BY leaf ORDER BY began DESC)::bigint AS n_since
        FROM (
            SELECT traced.*, leaves.stamp, leaves.is_behind, CASE
                WHEN traced.file = leaves.file AND traced.is_home THEN 'Infinity'
                WHEN traced.part IS NOT NULL THEN 0
                WHEN traced.is_home THEN traced.file + 2 ^ 32
                ELSE traced.file
            END AS began
            FROM traced JOIN leaves USING (leaf)
        ) AS ordered
    ),
    tables AS (
        SELECT
            leaf, bool_or(part IS NOT NULL) AS is_known, bool_or(part IS NOT NULL AND began > 0) AS is_same,
            bool_or(is_behind) AS is_behind,
            -- A rewrite may write every column too, so across one only the triggers are compared.
            bool_or(is_home AND NOT starts_with(old_stamp,
                CASE WHEN began > 0 THEN stamp ELSE split_part(stamp, ';', 1) END))
                AS is_switched,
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
            WHEN is_switched THEN format('%s had its triggers switched, or was attached to another table', judged.leaf)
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
