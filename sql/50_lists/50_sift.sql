-- Rankers and orders know nothing of the catalogue. What they offer is held against it here, many items at a time.

CREATE OR REPLACE FUNCTION @extschema@._sift(
    state @extschema@._state, filters @extschema@._filters, wanted integer, offered @extschema@._candidate[],
    shelf jsonb DEFAULT NULL
)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    meeting @item_id@[];
BEGIN
    IF shelf IS NOT NULL THEN
        RETURN ARRAY(
            SELECT (
                item_id, (figures -> 0)::bigint, (figures -> 1)::double precision, score, because
            )::@extschema@._item
            FROM (SELECT *, shelf -> item_id::text AS figures FROM unnest(offered)) AS looked_up
            WHERE figures IS NOT NULL LIMIT wanted
        );
    ELSIF filters.condition IS NOT NULL THEN
        meeting := @extschema@._meeting(ARRAY(SELECT item_id FROM unnest(offered)), filters.condition);
    END IF;
    RETURN ARRAY(
        SELECT (c.item_id, item.n, item.bias, c.score, c.because)::@extschema@._item
        FROM unnest(offered) WITH ORDINALITY AS c (item_id, score, because, place),
            @extschema@._item_by_id(state, c.item_id) AS item
        WHERE (meeting IS NULL OR c.item_id IN (SELECT unnest(meeting)))
            AND (item.n > 0 OR filters.takes_unrated)
        ORDER BY place LIMIT wanted
    );
END
$$;

COMMENT ON FUNCTION @extschema@._sift IS
'The first n of some items that meet the condition and have ratings, with their figures. A _shelf saves the lookups.';

CREATE OR REPLACE FUNCTION @extschema@._if_enough(items @extschema@._item[], condition text, wanted integer)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    meeting @item_id@[] := @extschema@._meeting(ARRAY(SELECT item_id FROM unnest(items)), condition);
BEGIN
    items := ARRAY(
        SELECT item FROM unnest(items) AS item WHERE (item_id IN (SELECT unnest(meeting))) IS true LIMIT wanted
    );
    RETURN CASE WHEN cardinality(items) = wanted THEN items END;
END
$$;

COMMENT ON FUNCTION @extschema@._if_enough IS
'_sift for the usual list, whose items have their figures. NULL unless n are left.';

CREATE TYPE @extschema@._shelf AS (items jsonb, share double precision);

COMMENT ON TYPE @extschema@._shelf IS
'All that _sift would keep, as {id: [n, bias]}, and what share of the items that is.';

CREATE OR REPLACE FUNCTION @extschema@._shelve(state @extschema@._state, filters @extschema@._filters)
RETURNS @extschema@._shelf
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = on
AS $$
DECLARE
    ids @item_id@[] := filters.among;
    shelf @extschema@._shelf;
BEGIN
    IF filters.condition IS NULL AND filters.among IS NULL AND coalesce(filters.skipped, '{}') = '{}' THEN
        RETURN (NULL, 1)::@extschema@._shelf;  -- the workers look up what they need sooner than one can shelve it all
    ELSIF filters.condition IS NOT NULL THEN
        ids := @extschema@._search(filters.condition, filters.among, NULL, NULL);
    END IF;
    SELECT
        coalesce(jsonb_object_agg(item_id::text, ARRAY[n, bias]) FILTER (WHERE is_allowed), '{}'),
        (count(*) FILTER (WHERE is_allowed) + 1.0) / (count(*) + 1)
    INTO shelf
    FROM (
        SELECT item_id, n, @extschema@._bias(mean, state.mean, rater_bias, n, state.item_penalty) AS bias
        FROM @extschema@._item_stats WHERE n > 0
        UNION ALL
        SELECT id, 0, 0 FROM unnest(ids) AS id, @extschema@._figures(state, id)
        WHERE filters.takes_unrated AND n <= 0 AND id IS NOT NULL
    ) AS rated, @extschema@._passing(item_id, (filters.skipped, ids, NULL, false)::@extschema@._filters);
    RETURN shelf;
END
$$;

COMMENT ON FUNCTION @extschema@._shelve IS 'Holds every item against the filters, if there are any.';
