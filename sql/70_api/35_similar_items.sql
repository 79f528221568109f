CREATE TYPE @extschema@._similar AS (rank integer, item_id @item_id@, title text, score double precision);

COMMENT ON TYPE @extschema@._similar IS 'The row of similar_items and trending.';

CREATE OR REPLACE FUNCTION @extschema@.similar_items(item_id @item_id@, n integer DEFAULT 10)
RETURNS SETOF @extschema@._similar
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
@planned_for_lookups@
AS $$
DECLARE
    state @extschema@._state := @extschema@._read_state();
BEGIN
    IF state.liked_from IS NULL THEN
        RAISE EXCEPTION 'no links between items have been learned'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run personalize first.';
    ELSIF state.is_behind THEN
        RETURN QUERY
        SELECT * FROM @extschema@._afresh(
            NULL::@extschema@._similar, format('similar_items(%L::@item_id@, %L)', item_id, n)
        );
    ELSE
        RETURN QUERY
        SELECT rank::integer, (item).item_id, title, (item).score
        FROM @extschema@._titled(@extschema@._linked_from(state, similar_items.item_id, @extschema@._length(n)));
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@.similar_items(@item_id@, integer) IS 'Where liking this item leads, strongest first.';
