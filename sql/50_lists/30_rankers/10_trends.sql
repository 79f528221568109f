CREATE OR REPLACE FUNCTION @extschema@._best_trends(
    state @extschema@._state, filters @extschema@._filters, wanted integer, trends @extschema@._trends[]
)
RETURNS @extschema@._candidate[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN ARRAY(
        SELECT (t.item_id, t.score, NULL)::@extschema@._candidate
        FROM (SELECT * FROM unnest(trends) ORDER BY score DESC, item_id @bytewise@) AS t,
            @extschema@._passing(t.item_id, filters)
        WHERE is_allowed AND matches AND (SELECT n > 0 FROM @extschema@._figures(state, t.item_id))
        ORDER BY t.score DESC, t.item_id @bytewise@ LIMIT wanted
    );
END
$$;

COMMENT ON FUNCTION @extschema@._best_trends IS
'The first n of some trends whose items pass the filters and are still rated.';

CREATE OR REPLACE FUNCTION @extschema@._by_trends(
    state @extschema@._state, history @extschema@._user, filters @extschema@._filters, wanted integer
)
RETURNS SETOF @extschema@._candidate
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    depth bigint := 4::bigint * wanted;
    ids @item_id@[] := filters.among;
    trends @extschema@._trends[];
    best @extschema@._candidate[];
BEGIN
    -- Reading from the top is quick if many items pass, and looking up the matches if few do. Try each in turn.
    LOOP
        IF ids IS NULL THEN
            trends := ARRAY(SELECT t FROM @extschema@._trends AS t ORDER BY score DESC, item_id @bytewise@ LIMIT depth);
        ELSE
            trends := ARRAY(SELECT t FROM @extschema@._trends AS t WHERE item_id = ANY(ids));
        END IF;
        best := @extschema@._best_trends(state, filters, wanted, trends);
        EXIT WHEN cardinality(best) = wanted OR ids IS NOT NULL OR cardinality(trends) < depth;
        depth := depth * 5;
        IF filters.patterns IS NOT NULL AND depth > 100::bigint * wanted THEN
            ids := @extschema@._matching_ids(filters.patterns, depth);
            ids := CASE WHEN cardinality(ids) < depth THEN ids END;
        END IF;
    END LOOP;
    RETURN QUERY SELECT * FROM unnest(best);
END
$$;

COMMENT ON FUNCTION @extschema@._by_trends IS 'Ranks by how many people have liked an item lately.';

CREATE OR REPLACE FUNCTION @extschema@._only_trends(state @extschema@._state)
RETURNS boolean
LANGUAGE sql STABLE
RETURN @extschema@._is_events() AND (state).liked_from IS NULL;

COMMENT ON FUNCTION @extschema@._only_trends IS 'Before personalize, events have nothing else to go by.';
