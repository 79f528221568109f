CREATE OR REPLACE FUNCTION @extschema@._ranked(state @extschema@._state, items @extschema@._item[], wanted integer)
RETURNS SETOF @extschema@._listed
LANGUAGE sql STABLE
AS $$
    SELECT item_id, (SELECT i.title FROM @extschema@.items AS i WHERE i.item_id = best.item_id), n, bias, lift
    FROM (
        SELECT *, @extschema@._shrink(bias, n, (state).damping) AS lift FROM unnest(items)
        ORDER BY lift DESC, n DESC, item_id @bytewise@ LIMIT wanted
    ) AS best;
$$;

COMMENT ON FUNCTION @extschema@._ranked IS 'The best n of some items, in order. Lift is the item''s part of the score.';

CREATE OR REPLACE FUNCTION @extschema@._row(
    state @extschema@._state, who @extschema@._user, rank bigint,
    item_id @item_id@, title text, n bigint, bias double precision, lift double precision
)
RETURNS @extschema@._recommendation
LANGUAGE sql IMMUTABLE
RETURN (
    (who).user_id, rank, item_id, title,
    @extschema@._clip(@extschema@._estimate((state).mean, (who).bias, bias), (state).clip_low, (state).clip_high),
    @extschema@._estimate((state).mean, (who).bias, lift),
    (who).n, n, null
)::@extschema@._recommendation;

COMMENT ON FUNCTION @extschema@._row IS 'One row of a list.';

CREATE OR REPLACE FUNCTION @extschema@._list(
    state @extschema@._state, who @extschema@._user,
    wanted integer, among @item_id@[], excluding @item_id@[], matching jsonb
)
RETURNS SETOF @extschema@._recommendation
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    items @extschema@._item[] :=
        @extschema@._candidates(state, wanted, among, who.rated || excluding, @extschema@._patterns(matching));
BEGIN
    RETURN QUERY
    SELECT (@extschema@._row(state, who, rank, item_id, title, n, bias, lift)).*
    FROM (SELECT *, row_number() OVER () AS rank FROM @extschema@._ranked(state, items, wanted)) AS listed;
END
$$;

COMMENT ON FUNCTION @extschema@._list IS 'The list of one user.';

CREATE OR REPLACE FUNCTION @extschema@.recommend(
    user_id @user_id@, n integer DEFAULT 10,
    among @item_id@[] DEFAULT null, excluding @item_id@[] DEFAULT null, matching jsonb DEFAULT null
)
RETURNS SETOF @extschema@._recommendation
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    state @extschema@._state := @extschema@._read_state();
BEGIN
    IF user_id IS NOT NULL THEN
        RETURN QUERY
        SELECT * FROM @extschema@._list(state, @extschema@._read_user(state, user_id), n, among, excluding, matching);
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@.recommend(@user_id@, integer, @item_id@[], @item_id@[], jsonb) IS
'The best n items that the user has not rated. A NULL n lists all of them.';
