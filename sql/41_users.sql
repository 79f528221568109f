-- A user's side is read from the source at query time.

CREATE OR REPLACE FUNCTION @extschema@._user_of(
    state @extschema@._state, user_id @user_id@, rated @item_id@[], ratings double precision[], total double precision,
    biases jsonb
)
RETURNS @extschema@._user
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    user_id, coalesce(cardinality(rated), 0),
    @extschema@._bias(
        total / cardinality(rated), (state).mean,
        CASE WHEN (state).fitted THEN @extschema@._mean_bias(state, rated, biases) ELSE 0 END,
        cardinality(rated), (state).user_penalty
    ),
    rated, ratings
)::@extschema@._user;

COMMENT ON FUNCTION @extschema@._user_of IS 'Solves a user''s bias from the user''s own ratings and their sum.';

CREATE OR REPLACE FUNCTION @extschema@._read_user(state @extschema@._state, id @user_id@, biases jsonb DEFAULT NULL)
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
    RETURN @extschema@._user_of(state, id, rated, ratings, total, biases);
END
$$;

COMMENT ON FUNCTION @extschema@._read_user IS 'Reads a user through the source''s index.';
