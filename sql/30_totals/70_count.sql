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
    leaf oid;
    items @item_id@[];
    ns bigint[];
    totals numeric[];
BEGIN
    -- A statement of its own, because a distributed source cannot be joined to our tables.
    -- Grouping by rating first spares all but a few of the slow casts to numeric.
    FOR leaf, items, ns, totals, low, high IN EXECUTE format(
        'SELECT leaf, array_agg(item_id), array_agg(n), array_agg(total), min(low), max(high)
        FROM (
            SELECT leaf, item_id, sum(n)::bigint AS n, sum(n * rating::numeric) AS total,
                min(rating) AS low, max(rating) AS high
            FROM (%s) AS by_rating GROUP BY leaf, item_id
        ) AS by_item GROUP BY leaf',
        coalesce(by_rating, CASE
            WHEN @extschema@._is_events() THEN $q$SELECT NULL::oid AS leaf, item_id, 1::float8 AS rating, count(*) AS n
                FROM (SELECT DISTINCT user_id, item_id FROM @extschema@._source_rows WHERE rating > 0) AS people
                GROUP BY item_id$q$
            ELSE $q$SELECT leaf, item_id, rating, count(*) AS n FROM @extschema@._source_rows GROUP BY 1, 2, 3$q$
        END)
    ) LOOP
        key := coalesce(@extschema@._key(leaf), whole, '');
        RETURN QUERY
        SELECT key, *, NULL::double precision, NULL::double precision
        FROM unnest(items, ns, totals)
        UNION ALL
        SELECT key, NULL, 0, 0, low, high;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._count_source IS
'Counts each part''s items from the source itself, and gives its range in a row of its own.';
