-- Stage 4. The rankers' items in one order.

CREATE TYPE @extschema@._candidate AS (
    precedence integer, item_id @item_id@, score double precision, because @item_id@
);

COMMENT ON TYPE @extschema@._candidate IS 'A row of _rankers.';

CREATE OR REPLACE FUNCTION @extschema@._merge(
    state @extschema@._state, history @extschema@._user, filters @extschema@._filters, wanted integer,
    candidates @extschema@._candidate[]
)
RETURNS @extschema@._item[]
LANGUAGE plpgsql STABLE STRICT
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    merged @extschema@._item[];
    unrated @item_id@[];
BEGIN
    WHILE state.n > 0 LOOP
        SELECT
            array_agg(
                (item_id, n, bias, score, because)::@extschema@._item
                ORDER BY precedence, score DESC, n DESC, item_id @bytewise@
            ),
            array_agg(item_id) FILTER (WHERE n = 0 AND filters.among IS NULL)
        INTO merged, unrated
        FROM (
            SELECT DISTINCT ON (item_id) *
            FROM ROWS FROM (
                unnest(candidates), unnest(@extschema@._look_up(state, ARRAY(SELECT item_id FROM unnest(candidates))))
            ) AS zipped (precedence, item_id, score, because, same_id, n, bias, no_score, no_reason)
            ORDER BY item_id, precedence
        ) AS once_each;

        -- An item may have lost all its ratings since a ranker learned of it.
        EXIT WHEN unrated IS NULL;
        filters := @extschema@._skipping(filters, unrated);
        candidates := ARRAY(
            SELECT r.*::@extschema@._candidate FROM @extschema@._rankers(state, history, filters, wanted) AS r
        );
    END LOOP;
    RETURN merged[:wanted];
END
$$;

COMMENT ON FUNCTION @extschema@._merge IS 'The best n candidates with their figures, each once and in order.';

CREATE OR REPLACE FUNCTION @extschema@._merged(
    state @extschema@._state, history @extschema@._user, filters @extschema@._filters, wanted integer
)
RETURNS TABLE (ranked @extschema@._item[])
LANGUAGE sql STABLE
AS $$
    SELECT @extschema@._merge(state, history, filters, wanted, (
        SELECT array_agg(r.*::@extschema@._candidate) FROM @extschema@._rankers(state, history, filters, wanted) AS r
    ))
    OFFSET 0;
$$;

COMMENT ON FUNCTION @extschema@._merged IS
'One row: what the rankers list. It is NULL, at no cost, if they list nothing.';
