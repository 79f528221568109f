-- Chooses the penalties that fit is not given, by the error on ratings held out.

CREATE TYPE @extschema@._trial AS (
    graph @extschema@._graph, users integer[], items integer[], ratings double precision[]
);

COMMENT ON TYPE @extschema@._trial IS 'Ratings to fit, and others to judge the fit by.';

CREATE OR REPLACE FUNCTION @extschema@._hold_out(sample text, fold integer)
RETURNS @extschema@._trial
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_held text := @extschema@._in_fifth(1, fold);
    trial @extschema@._trial;
    graph @extschema@._graph := @extschema@._pack(format('%s AND NOT %s', sample, is_held));
    held_users @user_id@[];
    held_items @item_id@[];
    held_ratings double precision[];
BEGIN
    EXECUTE format(
        $q$SELECT array_agg(user_id::@user_id@), array_agg(item_id), array_agg(rating)
         FROM @extschema@._source_rows WHERE %s AND %s$q$,
        sample, is_held
    ) INTO held_users, held_items, held_ratings;
    SELECT graph, array_agg(u), array_agg(i), array_agg(rating) INTO trial
    FROM unnest(held_users, held_items, held_ratings) AS h (user_id, item_id, rating)
    LEFT JOIN unnest(graph.user_ids) WITH ORDINALITY AS users (user_id, u) USING (user_id)
    LEFT JOIN unnest(graph.item_ids) WITH ORDINALITY AS items (item_id, i) USING (item_id);
    RETURN trial;
END
$$;

COMMENT ON FUNCTION @extschema@._hold_out IS 'Splits a sample of the ratings into four fifths to fit and one to judge.';

CREATE OR REPLACE FUNCTION @extschema@._validation_rmse(
    trials @extschema@._trial[], user_penalty double precision, item_penalty double precision,
    tolerance double precision
)
RETURNS double precision
LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    trial @extschema@._trial;
    graph @extschema@._graph;
    mean double precision;
    items double precision[];
    users double precision[];
    squares double precision := 0;
    n bigint := 0;
BEGIN
    FOREACH trial IN ARRAY trials LOOP
        graph := trial.graph;
        mean := graph.mean;
        CONTINUE WHEN mean IS NULL OR trial.ratings IS NULL;
        items := (@extschema@._solve(graph, user_penalty, item_penalty, tolerance)).biases;
        users := @extschema@._best_biases(graph.users, items, mean, user_penalty);
        SELECT
            squares + sum((rating - @extschema@._estimate(mean, coalesce(users[u], 0), coalesce(items[i], 0))) ^ 2),
            n + count(*)
        INTO squares, n
        FROM unnest(trial.users, trial.items, trial.ratings) AS held (u, i, rating);
    END LOOP;
    RETURN sqrt(squares / nullif(n, 0));
END
$$;

COMMENT ON FUNCTION @extschema@._validation_rmse IS 'The error on the held-out ratings, with these penalties.';

CREATE OR REPLACE FUNCTION @extschema@._choose_penalties(
    state @extschema@._state, INOUT user_penalty double precision, INOUT item_penalty double precision,
    OUT rmse double precision
)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- The best penalty is a ratio of variances, which a sample of the users shows as well as all of them.
    sample text := format(
        '(hashtextextended(user_id::text, 0) & 1048575) <= %s', ceil(1048575 * least(1, 250000.0 / state.n))
    );
    -- Few ratings are each held out once.
    trials @extschema@._trial[] := ARRAY(
        SELECT @extschema@._hold_out(sample, fold) FROM generate_series(0, least(4, 50000 / state.n)::integer) AS fold
    );
    tolerance double precision := 0.1 * (state.high - state.low) + 1e-9 * abs(state.mean);
    free boolean[] := ARRAY[user_penalty IS NULL, item_penalty IS NULL];
    best double precision[] := ARRAY[coalesce(user_penalty, 4), coalesce(item_penalty, 4)];
    tried double precision[];
    tried_rmse double precision;
    factor double precision;
BEGIN
    rmse := @extschema@._validation_rmse(trials, best[1], best[2], tolerance);
    -- Each penalty in turn is doubled or halved for as long as that helps; then the same in finer steps.
    FOREACH factor IN ARRAY ARRAY[2, 0.5, 1.5, 0.75] LOOP
        FOR side IN 1..2 LOOP
            WHILE free[side] AND best[side] * factor BETWEEN 0.1 AND 1000 LOOP
                tried := best;
                tried[side] := best[side] * factor;
                tried_rmse := @extschema@._validation_rmse(trials, tried[1], tried[2], tolerance);
                EXIT WHEN (tried_rmse < rmse * (1 - 1e-6)) IS NOT true;
                best := tried;
                rmse := tried_rmse;
            END LOOP;
        END LOOP;
    END LOOP;
    user_penalty := best[1];
    item_penalty := best[2];
END
$$;

COMMENT ON FUNCTION @extschema@._choose_penalties IS 'Fills in the NULL penalties with those of least held-out error.';
