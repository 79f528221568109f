CREATE OR REPLACE FUNCTION @extschema@._store_fit(
    new_user_penalty double precision, new_item_penalty double precision,
    item_ids @item_id@[], rater_biases double precision[]
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    control @extschema@._control;
BEGIN
    UPDATE @extschema@._control
    SET user_penalty = new_user_penalty, item_penalty = new_item_penalty,
        fitted_at = CASE WHEN new_user_penalty IS NOT NULL THEN now() END
    WHERE id = 1
    RETURNING * INTO control;
    -- An item whose ratings are all still pending gets its row here.
    INSERT INTO @extschema@._totals
    SELECT placed.*
    FROM unnest(item_ids, rater_biases) AS fitted (item_id, rater_bias)
    FULL JOIN @extschema@._totals AS was ON was.item_id = fitted.item_id
    CROSS JOIN @extschema@._placed(
        coalesce(was.item_id, fitted.item_id), coalesce(was.n, 0), coalesce(was.total, 0),
        coalesce(fitted.rater_bias, 0), control
    ) AS placed
    ON CONFLICT (item_id) DO UPDATE
    SET (rater_bias, bound, anchor) = (excluded.rater_bias, excluded.bound, excluded.anchor);
END
$$;

COMMENT ON FUNCTION @extschema@._store_fit IS 'Stores a fit or, given nothing, drops it.';

CREATE OR REPLACE FUNCTION @extschema@.fit(
    method text DEFAULT 'least_squares',
    user_penalty double precision DEFAULT NULL, item_penalty double precision DEFAULT NULL
)
RETURNS @extschema@._fit
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
SET work_mem = '256MB'
AS $$
DECLARE
    started timestamptz := clock_timestamp();
    report @extschema@._fit := (method, user_penalty, item_penalty, NULL, 0, true, NULL, NULL);
    state @extschema@._state;
    graph @extschema@._graph;
    biases double precision[];
BEGIN
    IF method IS NULL OR method NOT IN ('least_squares', 'means') THEN
        RAISE EXCEPTION 'method must be ''least_squares'' or ''means'', not %', quote_nullable(method)
            USING ERRCODE = 'invalid_parameter_value';
    ELSIF method = 'means' AND num_nonnulls(user_penalty, item_penalty) > 0 THEN
        RAISE EXCEPTION 'the method ''means'' has no penalties' USING ERRCODE = 'invalid_parameter_value';
    ELSIF least(user_penalty, item_penalty) < 0 OR greatest(user_penalty, item_penalty) > 1e12 THEN
        RAISE EXCEPTION 'a penalty must be a number from 0 to 1e12' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    PERFORM @extschema@._take_turn('fit');
    IF NOT (SELECT live FROM @extschema@._attachment) THEN
        PERFORM @extschema@.refresh();
    END IF;
    state := @extschema@._read_state();
    report.n_ratings := state.n;

    IF method = 'least_squares' THEN
        IF state.n = 0 THEN
            RAISE EXCEPTION 'there are no ratings to fit' USING ERRCODE = 'object_not_in_prerequisite_state';
        ELSIF user_penalty IS NULL OR item_penalty IS NULL THEN
            SELECT * INTO report.user_penalty, report.item_penalty, report.validation_rmse
            FROM @extschema@._choose_penalties(state, user_penalty, item_penalty);
        END IF;
        graph := @extschema@._pack('true');
        -- Iterations over few ratings cost little, so more digits are asked for there.
        SELECT * INTO biases, report.iterations, report.converged
        FROM @extschema@._solve(
            graph, report.user_penalty, report.item_penalty,
            greatest(abs(state.low), abs(state.high)) * least(1e-5, 1e-10 + 1e-17 * state.n ^ 2)
        );
        IF greatest(report.user_penalty, report.item_penalty) < 1 THEN
            biases := @extschema@._balance(graph, report.user_penalty, report.item_penalty, biases);
        END IF;
        -- Turned into what makes _bias give it from the live totals.
        biases := ARRAY(
            SELECT mean - graph.mean - bias * (n + report.item_penalty) / n
            FROM ROWS FROM (unnest(graph.items), unnest(biases)) AS item (n, mean, others, bias)
        );
        IF NOT report.converged THEN
            RAISE WARNING 'fit stopped after % iterations, short of convergence. Raise a penalty.', report.iterations;
        END IF;
    END IF;

    PERFORM @extschema@._store_fit(report.user_penalty, report.item_penalty, graph.item_ids, biases);
    PERFORM @extschema@._fold(sweep_all => true);
    report.seconds := extract(epoch FROM clock_timestamp() - started);
    RETURN report;
END
$$;

COMMENT ON FUNCTION @extschema@.fit IS
'Solves for the least-squares biases, choosing a NULL penalty by validation. fit(''means'') goes back.';
