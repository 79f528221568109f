CREATE OR REPLACE FUNCTION @extschema@._count_source(by_rating text DEFAULT NULL)
RETURNS TABLE (key text, item_id @item_id@, n bigint, total numeric, low double precision, high double precision)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET work_mem = '64MB'
SET enable_seqscan = on
AS $$
DECLARE
    whole text := CASE WHEN @extschema@._is_watched() THEN @extschema@._key(@extschema@._source_table()) END;
    counted record;
BEGIN
    -- A statement of its own, because a distributed source cannot be joined to our tables.
    -- Grouping by rating first spares all but a few of the slow casts to numeric.
    FOR counted IN EXECUTE format(
        'SELECT leaf, array_agg(item_id) AS items, array_agg(n) AS ns, array_agg(total) AS totals,
            min(low) AS low, max(high) AS high
        FROM (
            SELECT leaf, item_id, sum(n)::bigint AS n, sum(n * rating::numeric) AS total,
                min(rating) AS low, max(rating) AS high
            FROM (%s) AS by_rating GROUP BY leaf, item_id
        ) AS by_item GROUP BY leaf',
        coalesce(by_rating, $q$SELECT leaf, item_id, rating, count(*) AS n FROM @extschema@._native GROUP BY 1, 2, 3$q$)
    ) LOOP
        key := coalesce(@extschema@._key(counted.leaf), whole, '');
        RETURN QUERY
        SELECT key, *, NULL::double precision, NULL::double precision
        FROM unnest(counted.items, counted.ns, counted.totals)
        UNION ALL
        SELECT key, NULL, 0, 0, counted.low, counted.high;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._count_source IS
'Counts each part''s items from the source itself, and gives its range in a row of its own.';

CREATE OR REPLACE FUNCTION @extschema@.verify()
RETURNS TABLE (item_id @item_id@, stored_n bigint, source_n bigint, stored_total numeric, source_total numeric)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
BEGIN
    PERFORM @extschema@._patiently(ARRAY[
        $q$SELECT @extschema@._require_bound()$q$, $q$SELECT FROM @extschema@._native LIMIT 0$q$
    ]);
    PERFORM @extschema@._read_state();
    RETURN QUERY
    WITH counted AS MATERIALIZED (
        SELECT item_id, sum(n)::bigint AS n, sum(total) AS total FROM @extschema@._count_source() GROUP BY item_id
    ),
    compared (item_id, stored_n, source_n, stored_total, source_total) AS (
        SELECT item_id, stored.n, source.n, stored.total, source.total
        FROM @extschema@._item_stats AS stored
        FULL JOIN (SELECT * FROM counted WHERE item_id IS NOT NULL) AS source USING (item_id)
        UNION ALL
        SELECT NULL, stored.n, source.n, stored.total, source.total
        FROM @extschema@._state AS stored, (SELECT sum(n)::bigint AS n, sum(total) AS total FROM counted) AS source
    )
    SELECT * FROM (
        SELECT item_id, coalesce(stored_n, 0) AS stored_n, coalesce(source_n, 0) AS source_n,
            trim_scale(coalesce(stored_total, 0)) AS stored_total, trim_scale(coalesce(source_total, 0)) AS source_total
        FROM compared
    ) AS filled
    WHERE (stored_n, stored_total) <> (source_n, source_total)
    ORDER BY item_id;
END
$$;

COMMENT ON FUNCTION @extschema@.verify IS
'Lists the items whose totals differ from the source, and with no item id the overall total. No rows is healthy.';
