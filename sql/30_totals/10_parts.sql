-- No trigger fires when a partition is dropped, and none need be there when one is truncated. So each change is kept
-- under the key of the table and file that it went to, and totals are kept for each such part of the source.
-- Rows can leave only with their file, and a reader sees at once that a key no longer holds.

COMMENT ON TYPE @extschema@._change IS 'What some writes add to an item''s totals. _pending stores these.';

CREATE OR REPLACE FUNCTION @extschema@._family(top regclass)
RETURNS SETOF regclass
LANGUAGE sql ROWS 4
AS $$ SELECT top UNION SELECT relid FROM pg_catalog.pg_partition_tree(top); $$;

COMMENT ON FUNCTION @extschema@._family IS 'A table and its partitions at every level, each locked for reading.';

CREATE OR REPLACE FUNCTION @extschema@._is_within(member regclass, top regclass)
RETURNS boolean
LANGUAGE sql
RETURN member = top OR top IN (SELECT pg_partition_ancestors(member));

COMMENT ON FUNCTION @extschema@._is_within IS 'Whether a table is another or one of its partitions. It locks neither.';

CREATE OR REPLACE FUNCTION @extschema@._changes_in(
    changes @extschema@._change[], item_id @item_id@, n bigint, rating double precision
)
RETURNS @extschema@._change[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(changes, ARRAY[(item_id, n, (n * rating)::numeric)::@extschema@._change]);

COMMENT ON FUNCTION @extschema@._changes_in IS 'The changes in a row of _pending, of either shape.';

CREATE OR REPLACE FUNCTION @extschema@._waiting(pending_from xid8, pending_also xid8[])
RETURNS TABLE (
    address tid, writer xid8, key text, size integer, n bigint, total numeric, low double precision,
    high double precision, changes @extschema@._change[]
)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT address, writer, key, size, n, coalesce(total, (n * rating)::numeric),
        least(low, rating), greatest(high, rating),
        @extschema@._changes_in(changes, item_id, n, rating)
    FROM (
        (SELECT ctid AS address, * FROM @extschema@._pending WHERE writer = ANY(pending_also) ORDER BY writer)
        UNION ALL
        (SELECT ctid, * FROM @extschema@._pending WHERE writer >= pending_from ORDER BY writer)
    ) AS found;
$$;

COMMENT ON FUNCTION @extschema@._waiting IS
'The pending changes, without a visit to the folded ones that an open transaction keeps from being vacuumed.';

CREATE OR REPLACE FUNCTION @extschema@._recorded()
RETURNS TABLE (
    n bigint, total numeric, low double precision, high double precision, highest_anchor double precision,
    pending_from xid8, pending_also xid8[], keys text[], gone integer[], is_unmoved boolean, is_uncounted boolean
)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT
        coalesce(tally.n, 0), coalesce(tally.total, 0), parts.low, parts.high, greatest(tally.anchor, tally.old_anchor),
        CASE WHEN tally.xmin = tally.written_by THEN tally.pending_from ELSE '0' END,
        CASE WHEN tally.xmin = tally.written_by THEN tally.pending_also END,
        parts.keys, parts.gone,
        (parts.is_unmoved AND tally.binding = @extschema@._own('_source_rows')) IS true, tally.uncounted IS true
    FROM (
        SELECT
            min(low) AS low, max(high) AS high,
            array_agg(key) FILTER (WHERE key IS NOT NULL) AS keys, array_agg(id) FILTER (WHERE key IS NULL) AS gone,
            bool_and(leaf IS NULL OR (
                @extschema@._key(leaf) = key AND coalesce(pg_partition_root(leaf), leaf) = root
            ) IS true) AS is_unmoved
        FROM @extschema@._parts
    ) AS parts
    LEFT JOIN @extschema@._tally AS tally ON tally.id = 1;
$$;

COMMENT ON FUNCTION @extschema@._recorded IS
'One row: what the last fold left, and whether every part is still where that found it.';

CREATE OR REPLACE FUNCTION @extschema@._file_key()
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT @extschema@._key(@extschema@._source_table()) || (
        ' ' || @extschema@._binding()::oid::text
            || ' ' || (pg_partition_root(@extschema@._source_table()) IS NULL)::text
    );
$$;

COMMENT ON FUNCTION @extschema@._file_key IS
'For a source that is one table, a text that changes whenever _recorded would find its part moved.';

CREATE OR REPLACE FUNCTION @extschema@._seal(new_from xid8, new_also xid8[])
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- The copies spare each query an aggregate over _parts, 0.02 ms of a top 10's 0.15.
    UPDATE @extschema@._tally SET
        pending_from = new_from, pending_also = new_also, low = r.low, high = r.high,
        keys = CASE WHEN r.gone IS NULL AND NOT r.is_uncounted THEN r.keys END,
        file_key = CASE
            WHEN r.is_unmoved AND cardinality(r.keys) = 2 AND pg_partition_root(@extschema@._source_table()) IS NULL
                THEN @extschema@._file_key()
        END
    FROM @extschema@._recorded() AS r WHERE id = 1;
    UPDATE @extschema@._tally SET written_by = xmin WHERE id = 1;
END
$$;

COMMENT ON FUNCTION @extschema@._seal IS
'Ends a change to the tally or the parts. Readers trust an unsealed tally for nothing but its count and sum.';

CREATE OR REPLACE FUNCTION @extschema@._part_counts()
RETURNS SETOF @extschema@._part_totals
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT * FROM @extschema@._part_totals
    UNION ALL
    SELECT id, NULL, itemless_n, itemless_total FROM @extschema@._parts;
$$;

COMMENT ON FUNCTION @extschema@._part_counts IS 'The totals of each part and item, and of its rows with no item.';
