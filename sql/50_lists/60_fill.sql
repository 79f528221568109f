-- The rest of stage 4. The best estimates fill what the rankers leave, which before personalize is the whole list.

CREATE OR REPLACE FUNCTION @extschema@._best_of(
    state @extschema@._state, filters @extschema@._filters, wanted integer, ids @item_id@[]
)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    known @extschema@._item[];
BEGIN
    ids := ARRAY(
        SELECT DISTINCT id FROM unnest(ids) AS id, @extschema@._passing(id, filters)
        WHERE id IS NOT NULL AND is_allowed AND matches
    );
    known := ARRAY(
        SELECT item FROM unnest(@extschema@._look_up(state, ids)) AS item WHERE n > 0 OR filters.among IS NOT NULL
    );
    RETURN (SELECT best FROM @extschema@._scan_step(state, filters, wanted, depth => 0, below => NULL, known => known));
END
$$;

COMMENT ON FUNCTION @extschema@._best_of IS 'The best n of some ids that pass the filters.';

CREATE OR REPLACE FUNCTION @extschema@._best_estimates(
    state @extschema@._state, filters @extschema@._filters, wanted integer
)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    best @extschema@._item[];
    ids @item_id@[];
    patience bigint := 100;
BEGIN
    IF wanted = 0 OR state.n <= 0 THEN
        RETURN '{}';
    -- The stored order is for the damping that starts at 1,000 ratings. Below that there are few items anyway.
    ELSIF filters.among IS NOT NULL OR NOT state.is_ordered THEN
        ids := coalesce(filters.among, ARRAY(SELECT item_id FROM @extschema@._item_stats));
        RETURN @extschema@._best_of(state, filters, wanted, ids);
    END IF;

    -- Scanning the order is quick if many items match, and listing the matches if few do. Try each in turn.
    LOOP
        best := @extschema@._scan(state, filters, wanted, patience);
        EXIT WHEN best IS NOT NULL;
        patience := patience * 10;
        ids := @extschema@._matching_ids(filters.patterns, patience);
        IF cardinality(ids) < patience THEN
            filters.patterns := NULL;
            RETURN @extschema@._best_of(state, filters, wanted, ids);
        END IF;
    END LOOP;
    RETURN best;
END
$$;

COMMENT ON FUNCTION @extschema@._best_estimates IS
'The n items with the best estimates, in order, however hard they are to find.';

CREATE OR REPLACE FUNCTION @extschema@._top_up(
    state @extschema@._state, filters @extschema@._filters, wanted integer, ranked @extschema@._item[]
)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF cardinality(ranked) = wanted THEN
        RETURN ranked;
    ELSIF ranked IS NOT NULL THEN
        filters := @extschema@._skipping(filters, ARRAY(SELECT item_id FROM unnest(ranked)));
        wanted := wanted - cardinality(ranked);
    END IF;
    RETURN ranked || @extschema@._best_estimates(state, filters, wanted);
END
$$;

COMMENT ON FUNCTION @extschema@._top_up IS 'The ranked items, and then the best estimates up to n.';

CREATE OR REPLACE FUNCTION @extschema@._filled(
    state @extschema@._state, filters @extschema@._filters, wanted integer, ranked @extschema@._item[]
)
RETURNS TABLE (items @extschema@._item[])
LANGUAGE sql STABLE
AS $$
    SELECT coalesce(
        (
            -- The NULLs take what the usual list does not need out of its plan.
            SELECT best
            FROM @extschema@._scan_step(
                state, ((filters).skipped, NULL, NULL)::@extschema@._filters, wanted,
                @extschema@._first_depth(wanted), @extschema@._top(), known => NULL
            )
            WHERE ranked IS NULL AND (filters).among IS NULL AND (filters).patterns IS NULL
                AND (state).is_ordered AND is_enough
        ),
        @extschema@._top_up(state, filters, wanted, ranked)
    )
    OFFSET 0;
$$;

COMMENT ON FUNCTION @extschema@._filled IS
'One row: the items of the list. A first look is part of the caller''s statement, and _top_up does the rest.';
