CREATE OR REPLACE FUNCTION @extschema@.explain(user_id @user_id@, item_id @item_id@)
RETURNS @extschema@._explanation
LANGUAGE plpgsql STABLE STRICT PARALLEL RESTRICTED SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    state @extschema@._state := @extschema@._read_state();
    who @extschema@._user := @extschema@._read_user(state, user_id);
    item @extschema@._item := (@extschema@._look_up(state, ARRAY[item_id]))[1];
    estimate double precision := @extschema@._estimate(state.mean, who.bias, item.bias);
    title text := (SELECT i.title FROM @extschema@.items AS i WHERE i.item_id = item.item_id);
BEGIN
    RETURN (
        user_id, item_id, title, state.mean, who.bias, item.bias,
        estimate, @extschema@._clip(estimate, state.clip_low, state.clip_high), who.n, item.n
    );
END
$$;

COMMENT ON FUNCTION @extschema@.explain(@user_id@, @item_id@) IS 'The estimate for a user and an item, with its parts.';

CREATE OR REPLACE FUNCTION @extschema@.predict(user_id @user_id@, item_id @item_id@)
RETURNS double precision
LANGUAGE plpgsql STABLE STRICT PARALLEL RESTRICTED SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (@extschema@.explain(user_id, item_id)).predicted_rating;
END
$$;

COMMENT ON FUNCTION @extschema@.predict(@user_id@, @item_id@) IS 'The estimated rating, or NULL while there are no ratings.';
