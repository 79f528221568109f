CREATE OR REPLACE FUNCTION @extschema@._ranked(state @extschema@._state, items @extschema@._item[], wanted integer)
RETURNS SETOF @extschema@._listed
LANGUAGE sql STABLE
AS $$
    SELECT item_id, (SELECT i.title FROM @extschema@.items AS i WHERE i.item_id = best.item_id), n, bias, lift,
        NULL::double precision, NULL::@item_id@
    FROM (
        SELECT *, @extschema@._shrink(bias, n, (state).damping) AS lift FROM unnest(items)
        ORDER BY lift DESC, n DESC, item_id @bytewise@ LIMIT wanted
    ) AS best;
$$;

COMMENT ON FUNCTION @extschema@._ranked IS 'The best n of some items, in order. Lift is the item''s part of the score.';

CREATE OR REPLACE FUNCTION @extschema@._row(
    state @extschema@._state, who @extschema@._user, rank bigint, item @extschema@._listed
)
RETURNS @extschema@._recommendation
LANGUAGE sql IMMUTABLE
RETURN (
    (who).user_id, rank, (item).item_id, (item).title,
    @extschema@._clip(
        @extschema@._estimate((state).mean, (who).bias, (item).bias), (state).clip_low, (state).clip_high
    ),
    coalesce((item).link_score, @extschema@._estimate((state).mean, (who).bias, (item).lift)),
    (who).n, (item).n, (item).because
)::@extschema@._recommendation;

COMMENT ON FUNCTION @extschema@._row IS 'One row of a list.';

CREATE OR REPLACE FUNCTION @extschema@._list(
    state @extschema@._state, who @extschema@._user,
    wanted integer, among @item_id@[], excluding @item_id@[], patterns jsonb[]
)
RETURNS SETOF @extschema@._recommendation
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    skipped @item_id@[] := array_remove(who.rated || excluding, NULL);
    linked @extschema@._listed[];
    n_linked integer := 0;
    items @extschema@._item[];
BEGIN
    IF state.liked_from IS NOT NULL AND coalesce(wanted, 1) > 0 AND state.n > 0 THEN
        linked := @extschema@._linked(state, who, wanted, among, skipped, patterns);
        n_linked := cardinality(linked);
        RETURN QUERY
        SELECT (@extschema@._row(state, who, rank, item)).*
        FROM (SELECT unnest(linked) AS item, generate_series(1, n_linked) AS rank) AS listed;
        IF n_linked = wanted THEN
            RETURN;
        END IF;
        skipped := skipped || ARRAY(SELECT item_id FROM unnest(linked));
    END IF;

    items := @extschema@._candidates(state, wanted - n_linked, among, skipped, patterns);
    RETURN QUERY
    SELECT (@extschema@._row(state, who, n_linked + rank, item)).*
    FROM (
        SELECT item, row_number() OVER () AS rank FROM @extschema@._ranked(state, items, wanted - n_linked) AS item
    ) AS listed;
END
$$;

COMMENT ON FUNCTION @extschema@._list IS 'The list of one user: what links reach, then the order that all share.';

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
        SELECT * FROM @extschema@._list(
            state, @extschema@._read_user(state, user_id), n, among, excluding, @extschema@._patterns(matching)
        );
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@.recommend(@user_id@, integer, @item_id@[], @item_id@[], jsonb) IS
'The best n items that the user has not rated. A NULL n lists all of them.';

CREATE OR REPLACE FUNCTION @extschema@.recommend_for(
    ratings jsonb, n integer DEFAULT 10,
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
    own record;
BEGIN
    IF jsonb_typeof(ratings) <> 'object'
        OR ratings @? 'strict $.* ? (@.type() != "null" && (@.type() != "number" || @.abs() > 1e100))'
    THEN
        RAISE EXCEPTION 'ratings must be a JSON object of item ids and numbers'
            USING ERRCODE = 'invalid_parameter_value', HINT = 'For example: {"318": 4.5, "858": 5}.';
    END IF;
    SELECT array_agg(key::@item_id@) AS rated, array_agg(rating) AS ratings, avg(rating) AS mean INTO own
    FROM jsonb_each_text(recommend_for.ratings), CAST(value AS double precision) AS rating
    WHERE value IS NOT NULL;
    RETURN QUERY
    SELECT * FROM @extschema@._list(
        state, @extschema@._user_of(state, NULL, own.rated, own.ratings, own.mean),
        n, among, excluding, @extschema@._patterns(matching)
    );
END
$$;

COMMENT ON FUNCTION @extschema@.recommend_for IS 'recommend, for a visitor with these ratings. Stores nothing.';
