CREATE OR REPLACE FUNCTION @extschema@._freshness(
    moment double precision, newest double precision, half_life double precision
)
RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- It never reaches 0, so that the oldest likes still put items in the order of their counts.
RETURN CASE WHEN newest IS NULL THEN 1 ELSE 0.5 ^ least((newest - moment) / (half_life * 86400), 500) END;

COMMENT ON FUNCTION @extschema@._freshness IS 'What a like adds to a trend. It halves with every half-life, in days.';

CREATE OR REPLACE FUNCTION @extschema@._count_trends(reading @extschema@._reading)
RETURNS @extschema@._trends[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET jit = off
SET work_mem = '64MB'
AS $$
BEGIN
    RETURN ARRAY(
        SELECT (item_id, sum(@extschema@._freshness(last_at, reading.newest, reading.half_life)))::@extschema@._trends
        FROM @extschema@._histories(reading) AS history,
            @extschema@._interests(history, reading.liked_from, reading.hated_at)
        WHERE is_liked AND octet_length(item_id::text) <= 2000
        GROUP BY item_id
    );
END
$$;

COMMENT ON FUNCTION @extschema@._count_trends IS 'The trend of each item that someone likes. A person counts once.';

CREATE OR REPLACE FUNCTION @extschema@._store_trends(trends @extschema@._trends[])
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    DELETE FROM @extschema@._trends;
    INSERT INTO @extschema@._trends SELECT * FROM unnest(trends);
$$;

COMMENT ON FUNCTION @extschema@._store_trends IS 'Swaps the trends. The caller must have the turn.';
