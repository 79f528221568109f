-- Serves the links that personalize learns.

CREATE OR REPLACE FUNCTION @extschema@._linked(
    state @extschema@._state, who @extschema@._user,
    wanted integer, among @item_id@[], skipped @item_id@[], patterns jsonb[]
)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    liked @item_id@[] := ARRAY(
        SELECT id FROM (SELECT unnest(who.rated) AS id, unnest(who.ratings) AS rating) AS own
        WHERE rating >= state.liked_from
    );
    depth integer;
    best record;
    linked @extschema@._item[];
    unrated @item_id@[];
BEGIN
    -- To bound the work, the more a user likes the fewer links of each item are followed, and only the best likes.
    IF cardinality(liked) > 1000 THEN
        liked := ARRAY(
            SELECT id FROM (SELECT unnest(who.rated) AS id, unnest(who.ratings) AS rating) AS own
            ORDER BY rating DESC, id @bytewise@ DESC LIMIT 1000
        );
    END IF;
    depth := greatest(2, 600 / greatest(cardinality(liked), 1));
    LOOP
        SELECT array_agg(target) AS ids, array_agg(score) AS scores, array_agg(liked[strongest & 16777215]) AS reasons
        INTO best
        FROM (
            SELECT summed.*
            FROM (
                -- The weight in the high bits picks the strongest link, and the low bits say where it came from.
                SELECT target, sum(weight) AS score, max(weight::bigint << 24 | place) AS strongest
                FROM (
                    SELECT place, unnest(targets[:depth]) AS target, unnest(weights[:depth]) AS weight
                    FROM (SELECT unnest(liked) AS id, generate_series(1, cardinality(liked)) AS place) AS own,
                        LATERAL (SELECT * FROM @extschema@._links WHERE item_id = id OFFSET 0) AS links
                ) AS followed
                GROUP BY target
                ORDER BY score DESC OFFSET 0  -- so that only the first few need go through the filters
            ) AS summed, @extschema@._passing(target, skipped, patterns)
            WHERE is_open AND matches AND (among IS NULL OR target IN (SELECT unnest(among)))
            ORDER BY score DESC
            FETCH FIRST (coalesce(wanted, 2147483647)) ROWS WITH TIES
        ) AS chosen;

        SELECT
            array_agg((item_id, n, bias, score / 1e6::double precision, reason)::@extschema@._item),
            array_agg(item_id) FILTER (WHERE n = 0 AND among IS NULL)
        INTO linked, unrated
        FROM ROWS FROM (unnest(@extschema@._look_up(state, best.ids)), unnest(best.scores), unnest(best.reasons))
            AS item (item_id, n, bias, link_score, because, score, reason);

        -- An item may have lost all its ratings since the links were learned.
        EXIT WHEN unrated IS NULL;
        skipped := skipped || unrated;
    END LOOP;
    RETURN linked;
END
$$;

COMMENT ON FUNCTION @extschema@._linked IS
'The best n items by the sum of the links from what a user likes, and any that tie with the last.';

CREATE OR REPLACE FUNCTION @extschema@.similar_items(item_id @item_id@, n integer DEFAULT 10)
RETURNS SETOF @extschema@._similar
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
    IF state.liked_from IS NULL THEN
        RAISE EXCEPTION 'no links between items have been learned'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run `baseline-pg personalize` first.';
    ELSIF state.is_behind THEN
        RETURN QUERY
        SELECT * FROM @extschema@._afresh(
            NULL::@extschema@._similar, format('similar_items(%L::@item_id@, %L)', item_id, n)
        );
        RETURN;
    END IF;
    RETURN QUERY
    SELECT r.rank, r.item_id, r.title, r.score
    FROM @extschema@._list(state, (NULL, 1, 0, ARRAY[item_id], ARRAY[state.liked_from]), n, NULL, NULL, NULL) AS r
    WHERE r.because IS NOT NULL;
END
$$;

COMMENT ON FUNCTION @extschema@.similar_items(@item_id@, integer) IS 'Where liking this item leads, strongest first.';

CREATE OR REPLACE FUNCTION @extschema@._drop_links()
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    DELETE FROM @extschema@._links;
    UPDATE @extschema@._settings SET liked_from = NULL, personalized_at = NULL WHERE id = 1;
$$;

COMMENT ON FUNCTION @extschema@._drop_links IS 'Goes back to one order for all.';
