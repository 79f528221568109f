-- Evaluation asks the functions that serve users. It runs with the caller's rights, since it reads the caller's table.

CREATE OR REPLACE FUNCTION @extschema@._judged(test regclass)
RETURNS TABLE (
    user_id @user_id@, item_id @item_id@, rating double precision, predicted double precision,
    n_user_ratings bigint, n_item_ratings bigint
)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    held record;
BEGIN
    EXECUTE format(
        'SELECT array_agg(user_id::text::@user_id@) AS users, array_agg(item_id::text::@item_id@) AS items,
             array_agg(rating::double precision) AS ratings
         FROM %s WHERE rating BETWEEN -1e100 AND 1e100 AND user_id IS NOT NULL AND item_id IS NOT NULL',
        test
    ) INTO held;
    RETURN QUERY
    SELECT p.user_id, p.item_id, p.unnest, p.predicted_rating, p.n_user_ratings, p.n_item_ratings
    FROM ROWS FROM (@extschema@.predict_many(held.users, held.items), unnest(held.ratings)) AS p;
END
$$;

COMMENT ON FUNCTION @extschema@._judged IS
'The ratings in a table of user_id, item_id and rating, with their estimates.';

CREATE OR REPLACE FUNCTION @extschema@._list_quality(
    listed @item_id@[], relevant @item_id@[], k integer, OUT ndcg double precision, OUT recall double precision
)
LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    SELECT
        coalesce(sum(1 / ln(rank + 1.0::double precision)), 0) / (
            SELECT sum(1 / ln(rank + 1.0::double precision))
            FROM generate_series(1, least(k, cardinality(relevant))) AS rank
        ),
        count(*)::double precision / cardinality(relevant)
    INTO ndcg, recall
    FROM unnest(listed) WITH ORDINALITY AS list (id, rank) WHERE id = ANY(relevant);
END
$$;

COMMENT ON FUNCTION @extschema@._list_quality IS 'nDCG and recall of one list, where each relevant item gains 1.';

CREATE OR REPLACE FUNCTION @extschema@._unrated_head(ordered @item_id@[], id @user_id@, tested @item_id@[], k integer)
RETURNS @item_id@[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    rated @item_id@[] := ARRAY(SELECT item_id FROM @extschema@._native WHERE user_id = id AND item_id IS NOT NULL);
    leaked @item_id@ := (SELECT unnest(tested) INTERSECT SELECT unnest(rated) LIMIT 1);
BEGIN
    IF leaked IS NOT NULL THEN
        RAISE EXCEPTION 'the test rating of item % by user % is also among the training ratings', leaked, id
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Held-out ratings must count in no mean or bias.';
    END IF;
    RETURN ARRAY(
        SELECT item FROM (SELECT unnest(ordered) AS item) AS all_items WHERE item NOT IN (SELECT unnest(rated)) LIMIT k
    );
END
$$;

COMMENT ON FUNCTION @extschema@._unrated_head IS
'The first k of some items that a user has not rated. Raises if the user has rated one of those tested.';

CREATE OR REPLACE FUNCTION @extschema@.evaluate(test regclass, k integer DEFAULT 10)
RETURNS @extschema@._evaluation
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET jit = off
SET work_mem = '64MB'
AS $$
DECLARE
    mean double precision := (SELECT global_mean FROM @extschema@.global_mean);
    most_rated @item_id@[] := ARRAY(
        SELECT item_id FROM @extschema@.item_bias ORDER BY n_ratings DESC, item_id @bytewise@
    );
    result @extschema@._evaluation;
BEGIN
    IF test IS NULL OR k IS NULL OR k < 1 THEN
        RAISE EXCEPTION 'evaluate needs a test table, and a k of at least 1' USING ERRCODE = 'invalid_parameter_value';
    ELSIF mean IS NULL THEN
        RAISE EXCEPTION 'there are no ratings to evaluate' USING ERRCODE = 'object_not_in_prerequisite_state';
    ELSIF (@extschema@._lock_and_read_state()).is_behind THEN
        RETURN @extschema@._afresh(result, format('evaluate(%L, %L)', test, k));
    END IF;

    WITH judged AS MATERIALIZED (SELECT * FROM @extschema@._judged(test)),
    users AS MATERIALIZED (
        SELECT
            user_id,
            -- Someone with no training rating gets a list that is the same for all, and says nothing of the model.
            array_agg(DISTINCT item_id) FILTER (WHERE rating >= mean AND n_user_ratings > 0) AS relevant,
            @extschema@._unrated_head(most_rated, user_id, array_agg(item_id), k) AS popular
        FROM judged GROUP BY user_id
    ),
    lists AS MATERIALIZED (
        SELECT *, ARRAY(SELECT item_id FROM @extschema@.recommend(user_id, k)) AS ours
        FROM users WHERE relevant IS NOT NULL
    ),
    errors AS (
        SELECT
            count(*) AS n,
            count(*) FILTER (WHERE n_user_ratings = 0 OR n_item_ratings = 0) AS n_unknown,
            sqrt(avg((rating - predicted) ^ 2)) AS rmse, avg(abs(rating - predicted)) AS mae,
            sqrt(avg((rating - mean) ^ 2)) AS mean_rmse, avg(abs(rating - mean)) AS mean_mae
        FROM judged
    ),
    quality AS (
        SELECT avg(a.ndcg) AS ndcg, avg(a.recall) AS recall, avg(b.ndcg) AS their_ndcg, avg(b.recall) AS their_recall
        FROM lists,
            @extschema@._list_quality(ours, relevant, k) AS a,
            @extschema@._list_quality(popular, relevant, k) AS b
    ),
    reach AS (
        SELECT
            count(DISTINCT a) / nullif(cardinality(most_rated), 0)::double precision AS coverage,
            count(DISTINCT b) / nullif(cardinality(most_rated), 0)::double precision AS their_coverage
        FROM lists, unnest(ours, popular) AS listed (a, b)
    )
    SELECT n, n_unknown, rmse, mae, ndcg, recall, coverage,
        mean_rmse, mean_mae, their_ndcg, their_recall, their_coverage
    INTO result FROM errors, quality, reach;
    RETURN result;
END
$$;

COMMENT ON FUNCTION @extschema@.evaluate IS
'Measures the current model on held-out ratings, beside the global mean alone and the most-rated items.';
