-- What is known now: the stored totals, plus the changes that wait to be folded into them.

CREATE OR REPLACE FUNCTION @extschema@._seed()
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    INSERT INTO @extschema@._settings SELECT 1 WHERE NOT EXISTS (SELECT FROM @extschema@._settings);
    INSERT INTO @extschema@._slots SELECT generate_series(0, 16) EXCEPT SELECT slot FROM @extschema@._slots;
$$;

COMMENT ON FUNCTION @extschema@._seed IS 'Adds the fixed rows, which a restore of the schema alone leaves out.';

DO $$ BEGIN PERFORM @extschema@._seed(); END $$;

CREATE OR REPLACE VIEW @extschema@._overall AS
SELECT
    coalesce(sum(part.n), 0)::bigint AS n,
    coalesce(sum(part.total), 0) AS total,
    min(part.low) AS low,
    max(part.high) AS high,
    coalesce(bool_or(part.pending), false) AS has_pending
FROM (
    -- The conditions are always true. They open the way to the indexes, which pass over dead rows.
    SELECT n, total, low, high, false AS pending FROM @extschema@._slots
    WHERE slot >= 0
    UNION ALL
    SELECT n, total, low, high, true AS pending FROM @extschema@._pending
    WHERE written_at > '-infinity'
) AS part;

COMMENT ON VIEW @extschema@._overall IS 'One row: the count, sum and range of all ratings.';

CREATE OR REPLACE FUNCTION @extschema@._not_counted()
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RAISE EXCEPTION 'the attached table has not been counted yet'
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run refresh(), or wait for the one under way.';
END
$$;

COMMENT ON FUNCTION @extschema@._not_counted IS 'Stands in for the mean between begin_attach and refresh.';

CREATE OR REPLACE VIEW @extschema@._state AS
SELECT
    overall.n,
    CASE
        WHEN settings.uncounted THEN @extschema@._not_counted()
        ELSE @extschema@._mean(overall.total, overall.n)
    END AS mean,
    overall.low,
    overall.high,
    CASE
        WHEN settings.clip IS NOT false
            THEN coalesce(settings.scale_min, CASE WHEN coalesce(settings.clip, size.large) THEN overall.low END)
    END AS clip_low,
    CASE
        WHEN settings.clip IS NOT false
            THEN coalesce(settings.scale_max, CASE WHEN coalesce(settings.clip, size.large) THEN overall.high END)
    END AS clip_high,
    coalesce(settings.rank_damping, CASE WHEN size.large THEN stored.damping ELSE 0 END) AS damping,
    stored.damping AS stored_damping,
    greatest(settings.anchor, settings.old_anchor) AS highest_anchor,
    coalesce(settings.user_penalty, 0) AS user_penalty,
    coalesce(settings.item_penalty, 0) AS item_penalty,
    settings.fitted_at IS NOT null AS fitted,
    settings.personalized_at IS NOT null AS personalized,
    overall.has_pending
FROM @extschema@._overall AS overall
LEFT JOIN @extschema@._settings AS settings ON settings.id = 1
CROSS JOIN LATERAL (SELECT overall.n >= 1000 AS large) AS size
CROSS JOIN LATERAL (SELECT coalesce(settings.rank_damping, 25) AS damping) AS stored;

COMMENT ON VIEW @extschema@._state IS 'One row: the global mean and the settings in force.';

CREATE OR REPLACE FUNCTION @extschema@._read_state()
RETURNS @extschema@._state
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    state @extschema@._state;
BEGIN
    SELECT * INTO state FROM @extschema@._state;
    RETURN state;
END
$$;

COMMENT ON FUNCTION @extschema@._read_state IS 'The row of _state, through a plan that is made once and kept.';

CREATE OR REPLACE VIEW @extschema@._changes AS
SELECT
    change.item_id,
    sum(change.n)::bigint AS n,
    sum(change.total) AS total
FROM @extschema@._pending AS pending
CROSS JOIN LATERAL unnest(pending.changes) AS change
WHERE pending.written_at > '-infinity'
GROUP BY change.item_id;

COMMENT ON VIEW @extschema@._changes IS 'The pending change to each item.';

CREATE OR REPLACE VIEW @extschema@._changed_items AS
SELECT
    change.item_id,
    merged.n,
    merged.total,
    @extschema@._mean(merged.total, merged.n) AS mean,
    coalesce((SELECT f.rater_bias FROM @extschema@._fitted AS f WHERE f.item_id = change.item_id), 0) AS rater_bias
FROM @extschema@._changes AS change
CROSS JOIN LATERAL (
    SELECT
        change.n + coalesce(max(stored.n), 0) AS n,
        change.total + coalesce(max(stored.total), 0) AS total
    FROM @extschema@._totals AS stored
    WHERE stored.item_id = change.item_id
) AS merged;

COMMENT ON VIEW @extschema@._changed_items IS 'The current figures of the items with a pending change.';

CREATE OR REPLACE VIEW @extschema@._item_stats AS
SELECT item.item_id, item.n, item.total, item.mean, item.rater_bias
FROM (
    -- A first branch with no condition of its own lets a join to a few items use the index.
    SELECT item_id, n, total, mean, rater_bias, false AS changed FROM @extschema@._totals
    UNION ALL
    SELECT item_id, n, total, mean, rater_bias, true AS changed FROM @extschema@._changed_items
) AS item
WHERE item.changed OR item.item_id NOT IN (SELECT change.item_id FROM @extschema@._changes AS change);

COMMENT ON VIEW @extschema@._item_stats IS 'The current figures of each item. Some may have no ratings left.';

CREATE OR REPLACE FUNCTION @extschema@._about()
RETURNS jsonb
LANGUAGE sql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT jsonb_build_object(
        'version', '@version@', 'user_id_type', '@user_id@', 'item_id_type', '@item_id@',
        'scale_min', (SELECT scale_min FROM @extschema@._settings),
        'scale_max', (SELECT scale_max FROM @extschema@._settings)
    );
$$;

COMMENT ON FUNCTION @extschema@._about IS 'What a client needs to know first. Every version keeps these keys.';
