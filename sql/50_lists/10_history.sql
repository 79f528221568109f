-- Stage 1. What the user has rated. A visitor's history is given, and goes straight to _user_of.

CREATE OR REPLACE FUNCTION @extschema@._history(state @extschema@._state, id @user_id@)
RETURNS TABLE (history @extschema@._user, is_read boolean)
LANGUAGE sql STABLE
AS $$
    SELECT @extschema@._user_of(state, id, rated, ratings, total, NULL), true FROM @extschema@._ratings_by(id) OFFSET 0;
$$;

COMMENT ON FUNCTION @extschema@._history IS 'One row: a user, read within the caller''s statement.';
