-- A recount appends its difference from the totals, both read in one snapshot. So it is right beside writers,
-- and locks none of them out.

CREATE OR REPLACE FUNCTION @extschema@._count_source()
RETURNS TABLE (item_id @item_id@, n bigint, total numeric, low double precision, high double precision)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET work_mem = '64MB'
AS $$
BEGIN
    -- A statement of its own, because a distributed source cannot be joined to our tables.
    -- Grouping by rating first spares all but a few of the slow casts to numeric.
    RETURN QUERY EXECUTE
        'SELECT item_id, sum(n)::bigint, sum(n * rating::numeric), min(rating), max(rating)
         FROM (SELECT item_id, rating, count(*) AS n FROM @extschema@._native GROUP BY 1, 2) AS by_rating
         GROUP BY item_id';
END
$$;

COMMENT ON FUNCTION @extschema@._count_source IS 'Counts each item''s ratings from the source itself.';

CREATE OR REPLACE VIEW @extschema@._comparison AS
WITH counted AS MATERIALIZED (SELECT * FROM @extschema@._count_source())

SELECT
    coalesce(stored.item_id, source.item_id) AS item_id,
    coalesce(stored.n, 0) AS stored_n,
    coalesce(source.n, 0) AS source_n,
    coalesce(stored.total, 0) AS stored_total,
    coalesce(source.total, 0) AS source_total,
    source.low,
    source.high
FROM @extschema@._item_stats AS stored
FULL JOIN (
    SELECT * FROM counted
    WHERE item_id IS NOT NULL
) AS source
    ON stored.item_id = source.item_id
UNION ALL
SELECT
    NULL AS item_id,
    stored.n AS stored_n,
    coalesce(source.n, 0)::bigint AS source_n,
    stored.total AS stored_total,
    coalesce(source.total, 0) AS source_total,
    source.low,
    source.high
FROM @extschema@._state AS stored
CROSS JOIN (SELECT sum(n) AS n, sum(total) AS total, min(low) AS low, max(high) AS high FROM counted) AS source;

COMMENT ON VIEW @extschema@._comparison IS 'The totals beside a recount. The row with no item is the overall one.';

CREATE OR REPLACE FUNCTION @extschema@.verify()
RETURNS TABLE (item_id @item_id@, stored_n bigint, source_n bigint, stored_total numeric, source_total numeric)
LANGUAGE sql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT item_id, stored_n, source_n, trim_scale(stored_total), trim_scale(source_total)
    FROM @extschema@._comparison
    WHERE (stored_n, stored_total) <> (source_n, source_total)
    ORDER BY item_id;
$$;

COMMENT ON FUNCTION @extschema@.verify IS
'Lists the items whose totals differ from the source, and with no item id the overall total. No rows is healthy.';

CREATE OR REPLACE FUNCTION @extschema@._recount(OUT low double precision, OUT high double precision)
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    INSERT INTO @extschema@._pending (n, total, low, high, changes, folds)
    SELECT
        max(d.n) FILTER (WHERE c.item_id IS NULL),
        max(d.total) FILTER (WHERE c.item_id IS NULL),
        min(c.low),
        max(c.high),
        array_agg((c.item_id, d.n, d.total)::@extschema@._change)
            FILTER (WHERE c.item_id IS NULL OR d.n <> 0 OR d.total <> 0),
        @extschema@._is_turn_to_fold(count(*))
    FROM @extschema@._comparison AS c,
        LATERAL (SELECT c.source_n - c.stored_n AS n, c.source_total - c.stored_total AS total) AS d
    RETURNING low, high;
$$;

COMMENT ON FUNCTION @extschema@._recount IS 'Appends what the totals lack, and returns the range of the ratings.';

CREATE OR REPLACE FUNCTION @extschema@._settle(narrow boolean)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET row_security = off
AS $$
DECLARE
    seen record;
BEGIN
    IF @extschema@._fold(sweep_all => true) AND narrow THEN
        -- No one else can fold now, so whatever this does not see will still widen the range afterwards.
        EXECUTE 'SELECT min(rating) AS low, max(rating) AS high FROM @extschema@._native' INTO seen;
        UPDATE @extschema@._control SET low = seen.low, high = seen.high WHERE id = 1;
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._settle IS
'Folds and reorders now and, if asked, narrows the range to the ratings left.';

CREATE OR REPLACE FUNCTION @extschema@.refresh()
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    seen record;
    was_wider boolean;
    was_renamed boolean;
BEGIN
    PERFORM @extschema@._take_turn('refresh');
    PERFORM @extschema@._rewatch_replication();
    SELECT * INTO seen FROM @extschema@._recount();
    SELECT (low, high) IS DISTINCT FROM (seen.low, seen.high) INTO was_wider FROM @extschema@._state;
    UPDATE @extschema@._control SET refreshed_at = now(), uncounted = false WHERE id = 1;
    PERFORM @extschema@._settle(narrow => was_wider);
    EXECUTE 'SELECT @extschema@._unrenamed() IS NULL' INTO was_renamed;  -- a kept plan would keep the answer
    IF was_renamed THEN
        PERFORM @extschema@._follow_names();
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@.refresh IS 'Brings the totals in line with the source, without blocking anyone.';
