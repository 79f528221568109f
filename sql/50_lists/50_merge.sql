-- Stage 4. The rankers' items in one order.

CREATE OR REPLACE FUNCTION @extschema@._merge(
    state @extschema@._state, history @extschema@._user, filters @extschema@._filters, wanted integer,
    candidates @extschema@._candidate[]
)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE STRICT
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    merged @extschema@._item[] := '{}';
    kept @extschema@._item[];
    offered @item_id@[];
    seen @item_id@[] := '{}';
BEGIN
    WHILE state.n > 0 AND candidates <> '{}' LOOP
        SELECT
            array_agg((item_id, n, bias, score, because)::@extschema@._item ORDER BY place)
                FILTER (WHERE n > 0 OR filters.among IS NOT NULL),
            array_agg(item_id)
        INTO kept, offered
        FROM (
            SELECT DISTINCT ON (c.item_id) c.*, item.n, item.bias
            FROM unnest(candidates) WITH ORDINALITY AS c (item_id, score, because, place),
                @extschema@._item_by_id(state, c.item_id) AS item
            ORDER BY c.item_id, place
        ) AS once_each;
        IF offered && seen THEN
            RAISE EXCEPTION 'a ranker lists items that the filters leave out' USING ERRCODE = 'internal_error';
        END IF;
        merged := merged || kept;
        EXIT WHEN cardinality(candidates) < wanted OR cardinality(kept) = wanted;

        -- Two rankers named one item, or an item has lost its ratings since a ranker learned of it.
        wanted := wanted - coalesce(cardinality(kept), 0);
        seen := seen || offered;
        filters := @extschema@._skipping(filters, offered);
        candidates := ARRAY(SELECT r FROM @extschema@._rankers(state, history, filters, wanted) AS r);
    END LOOP;
    RETURN merged;
END
$$;

COMMENT ON FUNCTION @extschema@._merge IS 'The rankers'' first n items with their figures, each once.';

CREATE OR REPLACE FUNCTION @extschema@._ranked(
    state @extschema@._state, history @extschema@._user, filters @extschema@._filters, wanted integer
)
RETURNS TABLE (ranked @extschema@._item[])
LANGUAGE sql STABLE
AS $$
    SELECT @extschema@._merge(state, history, filters, wanted, (
        SELECT array_agg(r) FROM @extschema@._rankers(state, history, filters, wanted) AS r
    ))
    OFFSET 0;
$$;

COMMENT ON FUNCTION @extschema@._ranked IS
'One row: what the rankers list. It is NULL, at no cost, if they list nothing.';
