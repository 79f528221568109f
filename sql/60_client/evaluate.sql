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
