CREATE TYPE @extschema@._evaluation AS (
    n bigint, n_unknown bigint, rmse double precision, mae double precision,
    ndcg double precision, recall double precision, coverage double precision,
    global_mean_rmse double precision, global_mean_mae double precision,
    most_rated_ndcg double precision, most_rated_recall double precision, most_rated_coverage double precision,
    trending_ndcg double precision, trending_recall double precision, trending_coverage double precision,
    last_7_days_ndcg double precision, last_7_days_recall double precision, last_7_days_coverage double precision,
    n_lists bigint, is_replay boolean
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
    state @extschema@._state := @extschema@._lock_and_read_state();
    result @extschema@._evaluation;
    reading @extschema@._reading;
    cases @extschema@._case[];
BEGIN
    IF test IS NULL OR k IS NULL OR k < 1 THEN
        RAISE EXCEPTION 'evaluate needs a test table, and a k of at least 1' USING ERRCODE = 'invalid_parameter_value';
    ELSIF state.mean IS NULL THEN
        RAISE EXCEPTION 'there are no ratings to evaluate' USING ERRCODE = 'object_not_in_prerequisite_state';
    ELSIF state.is_behind THEN
        RETURN @extschema@._afresh(result, format('evaluate(%L, %L)', test, k));
    END IF;

    reading := @extschema@._outline();
    SELECT * INTO cases, result.is_replay, result.n FROM @extschema@._test_cases(state, reading, test);
    result.n_lists := cardinality(cases);
    SELECT * INTO result.ndcg, result.recall, result.coverage
    FROM @extschema@._measure(state, cases, k, ordered => NULL);
    SELECT * INTO result.most_rated_ndcg, result.most_rated_recall, result.most_rated_coverage
    FROM @extschema@._measure(state, cases, k, ARRAY(
        SELECT item_id FROM @extschema@.item_bias ORDER BY n_ratings DESC, item_id @bytewise@
    ));
    SELECT * INTO result.trending_ndcg, result.trending_recall, result.trending_coverage
    FROM @extschema@._measure(state, cases, k, ARRAY(
        SELECT item_id FROM unnest(@extschema@._count_trends(reading)) ORDER BY score DESC, item_id @bytewise@
    ));
    IF result.is_replay THEN
        SELECT * INTO result.last_7_days_ndcg, result.last_7_days_recall, result.last_7_days_coverage
        FROM @extschema@._measure(state, cases, k, @extschema@._last_7_days(reading));
    END IF;

    IF NOT @extschema@._is_events() THEN
        SELECT
            count(*) FILTER (WHERE n_user_ratings = 0 OR n_item_ratings = 0),
            sqrt(avg((rating - predicted) ^ 2)), avg(abs(rating - predicted)),
            sqrt(avg((rating - state.mean) ^ 2)), avg(abs(rating - state.mean))
        INTO result.n_unknown, result.rmse, result.mae, result.global_mean_rmse, result.global_mean_mae
        FROM @extschema@._judged(test);
    END IF;
    RETURN result;
END
$$;

COMMENT ON FUNCTION @extschema@.evaluate IS
'Measures the current model on held-out rows, beside the global mean alone and the lists that need no model.';
