CREATE TYPE @extschema@._evaluation AS (
    n bigint, n_unknown bigint, rmse double precision, mae double precision,
    ndcg double precision, recall double precision, coverage double precision,
    global_mean_rmse double precision, global_mean_mae double precision,
    most_rated_ndcg double precision, most_rated_recall double precision, most_rated_coverage double precision
);

COMMENT ON TYPE @extschema@._evaluation IS 'The row of evaluate.';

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
