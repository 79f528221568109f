CREATE OR REPLACE FUNCTION @extschema@._judged(test regclass)
RETURNS TABLE (
    user_id @user_id@, item_id @item_id@, rating double precision, predicted double precision,
    n_user_ratings bigint, n_item_ratings bigint
)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    users @user_id@[];
    items @item_id@[];
    ratings double precision[];
BEGIN
    EXECUTE format(
        'SELECT array_agg(user_id::text::@user_id@), array_agg(item_id::text::@item_id@),
             array_agg(rating::double precision)
         FROM %s WHERE rating BETWEEN -1e100 AND 1e100 AND user_id IS NOT NULL AND item_id IS NOT NULL',
        test
    ) INTO users, items, ratings;
    RETURN QUERY
    SELECT p.user_id, p.item_id, p.unnest, p.predicted_rating, p.n_user_ratings, p.n_item_ratings
    FROM ROWS FROM (@extschema@.predict_many(users, items), unnest(ratings)) AS p;
END
$$;

COMMENT ON FUNCTION @extschema@._judged IS
'The ratings in a table of user_id, item_id and rating, with their estimates.';

CREATE OR REPLACE FUNCTION @extschema@._rated_rows(later_share double precision DEFAULT 0.1)
RETURNS TABLE (
    user_id @user_id@, item_id @item_id@, rating double precision, rated_at timestamptz, is_later boolean
)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET work_mem = '64MB'
AS $$
DECLARE
    reading @extschema@._reading := @extschema@._outline();
    cut double precision := @extschema@._last_share(reading, later_share);
BEGIN
    RETURN QUERY
    SELECT history.user_id, id, value, CASE WHEN moment > '-Infinity' THEN to_timestamp(moment) END, moment >= cut
    FROM @extschema@._histories(reading) AS history, LATERAL (
        SELECT own.item_id AS id, avg(own.value) AS value, max(own.moment) AS moment
        FROM (SELECT *, row_number() OVER () AS place FROM @extschema@._rows_of(history)) AS own
        WHERE own.item_id IS NOT NULL GROUP BY own.item_id, CASE WHEN @extschema@._is_events() THEN place END
    ) AS once;
END
$$;

COMMENT ON FUNCTION @extschema@._rated_rows IS
'Every event with its weight, or every rating, with the mean of several for a pair. With no times, is_later is NULL.';
