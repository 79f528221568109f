-- The figures of given items, and of one user.

CREATE OR REPLACE FUNCTION @extschema@._item_of(
    state @extschema@._state, item_id @item_id@, n bigint, mean double precision, rater_bias double precision
)
RETURNS @extschema@._item
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (
    item_id, greatest(n, 0), @extschema@._bias(mean, (state).mean, rater_bias, n, (state).item_penalty), NULL, NULL
)::@extschema@._item;

COMMENT ON FUNCTION @extschema@._item_of IS 'An item with its count and bias. Without totals both are 0.';

CREATE OR REPLACE FUNCTION @extschema@._look_up(state @extschema@._state, item_ids @item_id@[])
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    items @extschema@._item[] := ARRAY(
        SELECT @extschema@._item_of(state, id, t.n, t.mean, t.rater_bias)
        FROM unnest(item_ids) AS id
        -- OFFSET keeps this a lookup for each id, however small the table was when the plan was made.
        LEFT JOIN LATERAL (
            SELECT n, mean, rater_bias FROM @extschema@._totals WHERE item_id = id OFFSET 0
        ) AS t ON true
    );
BEGIN
    IF NOT state.has_pending THEN
        RETURN items;
    END IF;
    RETURN ARRAY(
        SELECT CASE
            WHEN c.item_id IS NULL THEN item
            ELSE @extschema@._item_of(state, c.item_id, c.n, c.mean, c.rater_bias)
        END
        FROM (SELECT unnest(items) AS item, generate_series(1, cardinality(items)) AS place) AS stored
        LEFT JOIN @extschema@._changed_items AS c ON c.item_id = (item).item_id
        ORDER BY place
    );
END
$$;

COMMENT ON FUNCTION @extschema@._look_up IS 'One entry for each id given, in the same order.';

CREATE OR REPLACE FUNCTION @extschema@._mean_bias(state @extschema@._state, item_ids @item_id@[])
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    mean_bias double precision;
BEGIN
    -- One pass over the index is nearly twice as fast, but finds an item once, and only if it has totals.
    SELECT avg(@extschema@._bias(mean, state.mean, rater_bias, n, state.item_penalty)) INTO mean_bias
    FROM @extschema@._item_stats WHERE item_id = ANY(item_ids) HAVING count(*) = cardinality(item_ids);
    IF NOT FOUND THEN
        SELECT avg(bias) INTO mean_bias FROM unnest(@extschema@._look_up(state, item_ids));
    END IF;
    RETURN mean_bias;
END
$$;

COMMENT ON FUNCTION @extschema@._mean_bias IS 'The mean bias of some items, counting each as often as it is given.';

CREATE OR REPLACE FUNCTION @extschema@._user_of(
    state @extschema@._state, user_id @user_id@, rated @item_id@[], ratings double precision[], total double precision
)
RETURNS @extschema@._user
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    user_id, coalesce(cardinality(rated), 0),
    @extschema@._bias(
        total / cardinality(rated), (state).mean,
        CASE WHEN (state).fitted THEN @extschema@._mean_bias(state, rated) ELSE 0 END,
        cardinality(rated), (state).user_penalty
    ),
    rated, ratings
)::@extschema@._user;

COMMENT ON FUNCTION @extschema@._user_of IS 'Solves a user''s bias from the user''s own ratings and their sum.';

CREATE OR REPLACE FUNCTION @extschema@._read_user(state @extschema@._state, id @user_id@)
RETURNS @extschema@._user
LANGUAGE plpgsql STABLE PARALLEL RESTRICTED
SET search_path = pg_catalog, pg_temp
-- A sharded or partitioned source needs the id to plan with.
SET plan_cache_mode = auto
AS $$
DECLARE
    rated @item_id@[];
    ratings double precision[];
    total double precision;
BEGIN
    -- Only links need each rating.
    IF state.liked_from IS NULL THEN
        SELECT array_agg(item_id), sum(rating) INTO rated, total FROM @extschema@._native WHERE user_id = id;
    ELSE
        SELECT array_agg(item_id), sum(rating), array_agg(rating) INTO rated, total, ratings
        FROM @extschema@._native WHERE user_id = id;
    END IF;
    RETURN @extschema@._user_of(state, id, rated, ratings, total);
END
$$;

COMMENT ON FUNCTION @extschema@._read_user IS 'Reads a user through the source''s index.';
