-- Ways to find a few items among which the best n must be, without looking at the rest.

CREATE OR REPLACE FUNCTION @extschema@._patterns(matching jsonb)
RETURNS jsonb[]
LANGUAGE plpgsql IMMUTABLE STRICT
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    patterns jsonb[] := ARRAY[matching];
    attribute record;
BEGIN
    IF jsonb_typeof(matching) <> 'object' THEN
        RAISE EXCEPTION 'matching must be a JSON object, not a JSON %', jsonb_typeof(matching)
            USING ERRCODE = 'invalid_parameter_value', HINT = 'For example: {"genres": "Comedy"}.';
    END IF;
    FOR attribute IN SELECT * FROM jsonb_each(matching) WHERE jsonb_typeof(value) <> 'array' LOOP
        IF cardinality(patterns) = 1024 THEN
            RAISE EXCEPTION 'matching may name at most 10 single values' USING ERRCODE = 'invalid_parameter_value';
        END IF;
        patterns := patterns || ARRAY(
            SELECT p || jsonb_build_object(attribute.key, jsonb_build_array(attribute.value)) FROM unnest(patterns) AS p
        );
    END LOOP;
    RETURN CASE WHEN matching <> '{}' THEN patterns END;
END
$$;

COMMENT ON FUNCTION @extschema@._patterns IS 'Spells matching out, with each single value both bare and in an array.';

CREATE OR REPLACE FUNCTION @extschema@._passing(id @item_id@, skipped @item_id@[], patterns jsonb[])
RETURNS TABLE (is_open boolean, matches boolean)
LANGUAGE sql STABLE
AS $$
    SELECT
        id NOT IN (SELECT unnest(skipped)),
        patterns IS NULL OR (SELECT attributes FROM @extschema@.items WHERE item_id = _passing.id) @> ANY(patterns);
$$;

COMMENT ON FUNCTION @extschema@._passing IS 'The two filters of a list. It returns a table so that it is inlined.';

CREATE OR REPLACE FUNCTION @extschema@._scan(
    state @extschema@._state, wanted integer, skipped @item_id@[], patterns jsonb[], patience bigint
)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- Where the mean has fallen below an item's anchor, its lift is above its bound by at most that much.
    slack double precision := CASE
        WHEN state.highest_anchor > state.mean
            THEN state.highest_anchor - state.mean + 1e-12 * (abs(state.low) + abs(state.high))
        ELSE 0
    END;
    depth bigint := wanted::bigint + wanted / 4 + 3;
    below double precision[] := '{Infinity, Infinity, Infinity}';
    n_read bigint;
    hits @extschema@._item[];
    lifts double precision[];
    places double precision[][];
    last integer;
    kept @extschema@._item[] := '{}';
    kept_lifts double precision[];
BEGIN
    LOOP
        SELECT
            count(*),
            array_agg(item) FILTER (WHERE matches),
            array_agg(@extschema@._shrink((item).bias, (item).n, state.damping)) FILTER (WHERE matches),
            array_agg(place) FILTER (WHERE matches)
        INTO n_read, hits, lifts, places
        FROM (
            SELECT
                @extschema@._item_of(state, item_id, n, mean, rater_bias) AS item,
                ARRAY[bound, n_bound, anchor] AS place,
                matches
            FROM @extschema@._totals, @extschema@._passing(item_id, skipped, patterns)
            WHERE (bound, n_bound, anchor) < (below[1], below[2], below[3]) AND is_open
            ORDER BY bound DESC, n_bound DESC, anchor DESC, item_id @bytewise@
            LIMIT depth
        ) AS best_first;
        last := cardinality(hits);
        lifts := kept_lifts || lifts;

        -- Done when nothing is left, or nothing left can reach the first n hits.
        EXIT WHEN n_read < depth OR cardinality(lifts) >= wanted AND places[last][1] + slack < ALL(lifts[:wanted]);
        -- Or when all tie, as likes do, and what is left has fewer ratings.
        EXIT WHEN places[last][1] + slack <= ALL(lifts[:wanted])
            AND places[last][1] = places[1][1] AND places[last][2] < places[wanted][2];

        IF places[last][2] < 64 AND places[last:last] = places[last - wanted + 1:last - wanted + 1] THEN
            -- Little-rated items in one place tie exactly, and come in id order: after n of them, leap past the rest.
            below := ARRAY[places[last][1], places[last][2], places[last][3]];
            kept := kept || hits;
            kept_lifts := lifts;
        ELSIF n_read > patience * (1 + coalesce(last, 0)) THEN
            RETURN NULL;
        ELSE
            depth := depth * 3;
        END IF;
    END LOOP;
    RETURN kept || hits;
END
$$;

COMMENT ON FUNCTION @extschema@._scan IS
'Walks the stored order until no later item can be among the best n. NULL if too few items match.';

CREATE OR REPLACE FUNCTION @extschema@._matching_ids(patterns jsonb[], at_most bigint)
RETURNS @item_id@[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET enable_bitmapscan = on
AS $$
BEGIN
    RETURN ARRAY(SELECT item_id FROM @extschema@.items WHERE attributes @> ANY(patterns) LIMIT at_most);
END
$$;

COMMENT ON FUNCTION @extschema@._matching_ids IS 'Finds matching items through the catalogue''s index.';

CREATE OR REPLACE FUNCTION @extschema@._filtered(
    state @extschema@._state, ids @item_id@[], skipped @item_id@[], patterns jsonb[], keep_unrated boolean
)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    ids := ARRAY(
        SELECT DISTINCT id FROM unnest(ids) AS id, @extschema@._passing(id, skipped, patterns)
        WHERE id IS NOT NULL AND is_open AND matches
    );
    RETURN ARRAY(SELECT item FROM unnest(@extschema@._look_up(state, ids)) AS item WHERE n > 0 OR keep_unrated);
END
$$;

COMMENT ON FUNCTION @extschema@._filtered IS 'Those of some items that pass the filters.';
