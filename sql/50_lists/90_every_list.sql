CREATE OR REPLACE FUNCTION @extschema@._every_list(
    state @extschema@._state, n integer, among @item_id@[], excluding @item_id@[], matching jsonb
)
RETURNS SETOF @extschema@._recommendation
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
DECLARE
    shared @extschema@._filters;
    wanted integer;
    -- The best estimates are in one order for all users. This is its head, long enough for every user so far.
    head @extschema@._item[] := '{}';
    titles text[];
    depth integer := 0;
    biases jsonb := @extschema@._bias_map(state, state.n);
    total double precision;
    history @extschema@._user;
    filters @extschema@._filters;
    ranked @extschema@._item[];
BEGIN
    SELECT (asked.filters).* INTO shared FROM @extschema@._filters_for(NULL, n, among, excluding, matching) AS asked;
    wanted := @extschema@._length(n);
    FOR history.user_id, history.rated, history.ratings, history.moments, total IN EXECUTE format(
        $q$SELECT user_id::@user_id@, array_agg(item_id), array_agg(rating), %s, sum(rating)
        FROM @extschema@._source_rows AS source WHERE user_id IS NOT NULL
        GROUP BY source.user_id ORDER BY source.user_id$q$,
        CASE WHEN state.liked_from IS NULL THEN 'NULL::float8[]' ELSE 'array_agg(moment)' END
    ) LOOP
        history := @extschema@._user_of(
            state, history.user_id, history.rated, history.ratings, total, biases, history.moments
        );
        filters := @extschema@._skipping(shared, array_remove(history.rated, NULL));
        ranked := (SELECT rankers.ranked FROM @extschema@._ranked(state, history, filters, wanted) AS rankers);
        IF ranked IS NOT NULL THEN
            RETURN QUERY
            SELECT * FROM @extschema@._rows(state, history, @extschema@._top_up(state, filters, wanted, ranked));
            CONTINUE;
        END IF;

        IF depth < wanted + history.n AND cardinality(head) = depth THEN
            depth := least(2 * (wanted + history.n), @extschema@._length(NULL));
            SELECT array_agg(item), array_agg(title) INTO head, titles
            FROM @extschema@._titled(@extschema@._best_estimates(state, shared, depth));
        END IF;
        -- In a select list, unnest stops when the limit is reached.
        RETURN QUERY
        SELECT (@extschema@._estimated(state, history, rank, item, title)).*
        FROM (
            SELECT item, title, row_number() OVER () AS rank
            FROM (SELECT unnest(head) AS item, unnest(titles) AS title) AS ordered
            WHERE (item).item_id NOT IN (SELECT unnest(filters.skipped))
            LIMIT wanted
        ) AS listed;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._every_list IS
'Takes each user through the stages, with one search for the best estimates between them all.';
