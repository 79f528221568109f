CREATE OR REPLACE FUNCTION @extschema@._picks(
    state @extschema@._state, who @extschema@._user,
    wanted integer, among @item_id@[], excluding @item_id@[], matching jsonb
)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    skipped @item_id@[] := array_remove(who.rated || excluding, NULL);
    patterns jsonb[] := @extschema@._patterns(matching);
    picked @extschema@._item[];
    hits @extschema@._item[];
    ids @item_id@[];
    patience bigint := 100;
BEGIN
    IF wanted < 0 THEN
        RAISE EXCEPTION 'n must not be negative, and is %', wanted
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Pass NULL (in Python, None) to list every item.';
    ELSIF wanted = 0 OR state.n <= 0 THEN
        RETURN '{}';
    ELSIF state.liked_from IS NOT NULL THEN
        picked := @extschema@._linked(state, who, wanted, among, skipped, patterns);
        IF cardinality(picked) >= wanted THEN
            RETURN picked;
        END IF;
        skipped := skipped || ARRAY(SELECT item_id FROM unnest(picked));
    END IF;

    -- The stored order is for the damping that starts at 1,000 ratings. Below that there are few items anyway.
    IF among IS NOT NULL OR wanted IS NULL OR NOT state.is_ordered THEN
        ids := coalesce(among, ARRAY(SELECT item_id FROM @extschema@._item_stats));
        RETURN picked || @extschema@._filtered(state, ids, skipped, patterns, keep_unrated => among IS NOT NULL);
    END IF;

    -- The stored place of an item with a pending change says nothing, so each of them is a candidate.
    IF state.has_pending THEN
        SELECT
            skipped || array_agg(item_id),
            picked || array_agg(@extschema@._item_of(state, item_id, n, mean, rater_bias))
                FILTER (WHERE n > 0 AND is_open AND matches)
        INTO skipped, picked
        FROM @extschema@._changed_items(state), @extschema@._passing(item_id, skipped, patterns);
    END IF;

    -- Walking the order is quick if many items match, and listing the matches if few do. Try each in turn.
    LOOP
        hits := @extschema@._scan(state, wanted, skipped, patterns, patience);
        IF hits IS NOT NULL THEN
            RETURN picked || hits;
        END IF;
        patience := patience * 10;
        ids := @extschema@._matching_ids(patterns, patience);
        IF cardinality(ids) < patience THEN
            RETURN picked || @extschema@._filtered(state, ids, skipped, NULL, keep_unrated => false);
        END IF;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._picks IS
'A few items with a user''s best n among them: by links, then by the baseline.';

CREATE OR REPLACE FUNCTION @extschema@._ranked(state @extschema@._state, items @extschema@._item[], wanted integer)
RETURNS SETOF @extschema@._listed
LANGUAGE sql STABLE
AS $$
    SELECT *, (SELECT i.title FROM @extschema@.items AS i WHERE i.item_id = best.item_id)
    FROM (
        SELECT *, CASE WHEN because IS NULL THEN @extschema@._shrink(bias, n, (state).damping) END AS lift
        FROM unnest(items)
        ORDER BY link_score DESC NULLS LAST, lift DESC, n DESC, item_id @bytewise@
        LIMIT abs(wanted)  -- a negative n gets its own error when the items are sought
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
    wanted integer, among @item_id@[], excluding @item_id@[], matching jsonb
)
RETURNS SETOF @extschema@._recommendation
LANGUAGE sql STABLE
AS $$
    SELECT (@extschema@._row(state, who, rank, (item_id, n, bias, link_score, because, lift, title))).*
    FROM unnest(ARRAY(
        SELECT item FROM @extschema@._ranked(
            state, @extschema@._picks(state, who, wanted, among, excluding, matching), wanted
        ) AS item
    )) WITH ORDINALITY AS listed (item_id, n, bias, link_score, because, lift, title, rank);
$$;

COMMENT ON FUNCTION @extschema@._list IS 'The list of one user.';

CREATE OR REPLACE FUNCTION @extschema@._list_afresh(
    call text, wanted integer, among @item_id@[], excluding @item_id@[], matching jsonb
)
RETURNS SETOF @extschema@._recommendation
LANGUAGE sql
AS $$
    SELECT * FROM @extschema@._afresh(NULL::@extschema@._recommendation, format(
        '%s n => %L, among => %L, excluding => %L, matching => %L)', call, wanted, among, excluding, matching
    ));
$$;

COMMENT ON FUNCTION @extschema@._list_afresh IS '_afresh for a list, given its call up to the filters.';

CREATE OR REPLACE FUNCTION @extschema@.recommend(
    user_id @user_id@, n integer DEFAULT 10,
    among @item_id@[] DEFAULT NULL, excluding @item_id@[] DEFAULT NULL, matching jsonb DEFAULT NULL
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
    state @extschema@._state;
    who @extschema@._user;
BEGIN
    IF user_id IS NULL THEN
        RETURN;
    END IF;
    state := @extschema@._lock_and_read_state();
    IF state.is_behind THEN
        RETURN QUERY
        SELECT * FROM @extschema@._list_afresh(
            format('recommend(%L::@user_id@,', user_id), n, among, excluding, matching
        );
    ELSE
        who := @extschema@._read_user(state, user_id);
        RETURN QUERY SELECT * FROM @extschema@._list(state, who, n, among, excluding, matching);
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
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    state @extschema@._state := @extschema@._read_state();
    own record;
    who @extschema@._user;
BEGIN
    IF jsonb_typeof(ratings) <> 'object'
        OR ratings @? 'strict $.* ? (@.type() != "null" && (@.type() != "number" || @.abs() > 1e100))'
    THEN
        RAISE EXCEPTION 'ratings must be a JSON object of item ids and numbers'
            USING ERRCODE = 'invalid_parameter_value', HINT = 'For example: {"318": 4.5, "858": 5}.';
    ELSIF state.is_behind THEN
        RETURN QUERY
        SELECT * FROM @extschema@._list_afresh(format('recommend_for(%L,', ratings), n, among, excluding, matching);
        RETURN;
    END IF;
    SELECT array_agg(key::@item_id@) AS rated, array_agg(rating) AS ratings, sum(rating) AS total INTO own
    FROM jsonb_each_text(recommend_for.ratings), CAST(value AS double precision) AS rating
    WHERE value IS NOT NULL;
    who := @extschema@._user_of(state, NULL, own.rated, own.ratings, own.total, NULL);
    RETURN QUERY SELECT * FROM @extschema@._list(state, who, n, among, excluding, matching);
END
$$;

COMMENT ON FUNCTION @extschema@.recommend_for IS 'recommend, for a visitor with these ratings. Stores nothing.';
