-- The current figures of each item: its stored totals, and what has changed since.

CREATE OR REPLACE FUNCTION @extschema@._changed_items(state @extschema@._state)
RETURNS TABLE (item_id @item_id@, n bigint, total numeric, mean double precision, rater_bias double precision)
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT change.item_id, merged.n, merged.total, @extschema@._mean(merged.total, merged.n),
        coalesce(stored.rater_bias, 0)
    FROM (
        SELECT item_id, sum(n)::bigint AS n, sum(total) AS total
        FROM (
            SELECT (unnest(changes)).* FROM @extschema@._waiting((state).pending_from, (state).pending_also)
            WHERE key = ANY((state).keys)
            UNION ALL
            SELECT item_id, -n, -total FROM @extschema@._part_totals WHERE part = ANY((state).gone)
        ) AS terms
        WHERE item_id IS NOT NULL GROUP BY item_id
    ) AS change
    -- OFFSET keeps this a lookup for each item, however small the table was when the plan was made.
    LEFT JOIN LATERAL (
        SELECT t.n, t.total, t.rater_bias FROM @extschema@._totals AS t WHERE t.item_id = change.item_id OFFSET 0
    ) AS stored ON true
    CROSS JOIN LATERAL (
        SELECT change.n + coalesce(stored.n, 0) AS n, change.total + coalesce(stored.total, 0) AS total
    ) AS merged;
$$;

COMMENT ON FUNCTION @extschema@._changed_items IS
'The current figures of the items whose stored totals are out of date.';

CREATE OR REPLACE FUNCTION @extschema@._read_changed_items()
RETURNS TABLE (item_id @item_id@, n bigint, total numeric, mean double precision, rater_bias double precision)
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 20
SET search_path = pg_catalog, pg_temp
@planned_for_lookups@
AS $$
#variable_conflict use_column
DECLARE
    state @extschema@._state := @extschema@._read_state();
BEGIN
    IF state.is_behind THEN
        RETURN QUERY
        SELECT item_id, coalesce(new.n, 0), coalesce(new.total, 0), new.mean, new.rater_bias
        FROM @extschema@._afresh(NULL::@extschema@._item_stats, '_item_stats') AS new
        FULL JOIN @extschema@._totals USING (item_id);
    ELSIF state.has_pending THEN
        RETURN QUERY SELECT * FROM @extschema@._changed_items(state);
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._read_changed_items IS
'_changed_items, for a view, whose reader may not see our tables.';

CREATE OR REPLACE VIEW @extschema@._item_stats AS
WITH changed AS (SELECT * FROM @extschema@._read_changed_items())

SELECT item.item_id, item.n, item.total, item.mean, item.rater_bias
FROM (
    -- A first branch with no condition of its own lets a join to a few items use the index.
    SELECT item_id, n, total, mean, rater_bias, FALSE AS is_changed FROM @extschema@._totals
    UNION ALL
    SELECT item_id, n, total, mean, rater_bias, TRUE AS is_changed FROM changed
) AS item
WHERE item.is_changed OR item.item_id NOT IN (SELECT changed.item_id FROM changed);

COMMENT ON VIEW @extschema@._item_stats IS 'The current figures of each item. Some may have no ratings left.';
