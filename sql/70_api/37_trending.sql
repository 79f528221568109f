CREATE OR REPLACE FUNCTION @extschema@.trending(
    n integer DEFAULT 10,
    among @item_id@[] DEFAULT NULL, excluding @item_id@[] DEFAULT NULL, matching jsonb DEFAULT NULL
)
RETURNS SETOF @extschema@._similar
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
@planned_for_lookups@
AS $$
#variable_conflict use_variable
DECLARE
    state @extschema@._state := @extschema@._read_state();
    is_stored boolean := EXISTS (
        SELECT FROM @extschema@._trends, @extschema@._figures(state, item_id) AS now WHERE now.n > 0
    );
    filters @extschema@._filters;
    best @extschema@._candidate[];
BEGIN
    IF NOT is_stored THEN
        state := @extschema@._lock_and_read_state();
    END IF;
    IF state.is_behind THEN
        RETURN QUERY
        SELECT * FROM @extschema@._afresh(
            NULL::@extschema@._similar, format('trending(%L, %L, %L, %L)', n, among, excluding, matching)
        );
        RETURN;
    END IF;

    SELECT (asked.filters).* INTO filters FROM @extschema@._filters_for(NULL, n, among, excluding, matching) AS asked;
    IF is_stored THEN
        best := ARRAY(SELECT r FROM @extschema@._by_trends(state, NULL, filters, @extschema@._length(n)) AS r);
    ELSE
        best := @extschema@._best_trends(
            state, filters, @extschema@._length(n), @extschema@._count_trends(@extschema@._outline())
        );
    END IF;
    RETURN QUERY
    SELECT ordinality::integer, item_id,
        (SELECT title FROM @extschema@.items AS i WHERE i.item_id = listed.item_id), score
    FROM unnest(best) WITH ORDINALITY AS listed;
END
$$;

COMMENT ON FUNCTION @extschema@.trending IS
'The items that most people have liked lately, as of the last refresh. Before the first, it reads the whole source.';
