CREATE OR REPLACE FUNCTION @extschema@.recommend(
    user_id @user_id@, n integer DEFAULT 10,
    among @item_id@[] DEFAULT NULL, excluding @item_id@[] DEFAULT NULL, matching jsonb DEFAULT NULL
)
RETURNS SETOF @extschema@._recommendation
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
@planned_for_lookups@
AS $$
#variable_conflict use_variable
DECLARE
    binding regclass := @extschema@._binding();
BEGIN
    IF user_id IS NULL THEN
        RETURN;
    ELSIF binding IS NULL OR NOT @extschema@._is_source_inlined() THEN
        PERFORM @extschema@._lock_source();  -- otherwise the next statement does
    END IF;

    RETURN QUERY
    SELECT listed.*
    FROM (SELECT s AS state FROM @extschema@._state AS s OFFSET 0) AS now,
        @extschema@._history(now.state, user_id) AS own,
        @extschema@._list(now.state, own.history, n, among, excluding, matching) AS listed
    WHERE NOT (now.state).is_behind;

    IF NOT FOUND AND (@extschema@._read_state()).is_behind THEN
        RETURN QUERY
        SELECT * FROM @extschema@._list_afresh(
            format('recommend(%L::@user_id@,', user_id), n, among, excluding, matching
        );
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@.recommend(@user_id@, integer, @item_id@[], @item_id@[], jsonb) IS
'The best n items that the user has not rated. A NULL n lists all of them.';

CREATE OR REPLACE FUNCTION @extschema@.recommend_for(
    ratings jsonb, n integer DEFAULT 10,
    among @item_id@[] DEFAULT NULL, excluding @item_id@[] DEFAULT NULL, matching jsonb DEFAULT NULL
)
RETURNS SETOF @extschema@._recommendation
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
@planned_for_lookups@
AS $$
DECLARE
    state @extschema@._state := @extschema@._read_state();
    history @extschema@._user;
BEGIN
    IF jsonb_typeof(ratings) NOT IN ('object', 'array')
        OR ratings @? 'strict $.* ? (@.type() != "null" && (@.type() != "number" || @.abs() > 1e100))'
        OR ratings @? 'strict $[*] ? (@.type() != "number" && @.type() != "string")'
    THEN
        RAISE EXCEPTION 'ratings must be a JSON object of item ids and numbers within 1e100, or an array of item ids'
            USING ERRCODE = 'invalid_parameter_value', HINT = 'For example: {"318": 4.5, "858": 5} or [12, 40].';
    ELSIF state.is_behind THEN
        RETURN QUERY
        SELECT * FROM @extschema@._list_afresh(format('recommend_for(%L,', ratings), n, among, excluding, matching);
        RETURN;
    END IF;
    history := @extschema@._visitor(state, ratings);
    RETURN QUERY SELECT * FROM @extschema@._list(state, history, n, among, excluding, matching);
END
$$;

COMMENT ON FUNCTION @extschema@.recommend_for IS
'recommend, for a visitor with these ratings, or this cart. Stores nothing.';

CREATE OR REPLACE FUNCTION @extschema@.recommend_all(
    n integer DEFAULT 10,
    among @item_id@[] DEFAULT NULL, excluding @item_id@[] DEFAULT NULL, matching jsonb DEFAULT NULL
)
RETURNS SETOF @extschema@._recommendation
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
@planned_for_lookups@
AS $$
DECLARE
    state @extschema@._state := @extschema@._lock_and_read_state();
BEGIN
    IF state.is_behind THEN
        RETURN QUERY SELECT * FROM @extschema@._list_afresh('recommend_all(', n, among, excluding, matching);
    ELSE
        RETURN QUERY SELECT * FROM @extschema@._every_list(state, n, among, excluding, matching);
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@.recommend_all IS 'The list of every user who has a rating, user by user.';
