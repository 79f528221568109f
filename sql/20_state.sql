-- What is known now: the stored totals, plus the changes that wait to be folded into them.

CREATE OR REPLACE FUNCTION @extschema@._no_answer(is_uncounted boolean)
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT @extschema@._is_bound() THEN
        RAISE EXCEPTION 'the recommender has lost its source, to a DROP ... CASCADE or a partial restore'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run `baseline-pg install`, then attach again.';
    ELSIF is_uncounted THEN
        RAISE EXCEPTION 'the attached table has not been counted yet'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run refresh(), or wait for the one under way.';
    END IF;
    RAISE EXCEPTION 'row-level security now hides rows of % from role %', @extschema@._source_table(), current_user
        USING ERRCODE = 'insufficient_privilege', HINT = 'Give that role BYPASSRLS, or detach().';
END
$$;

COMMENT ON FUNCTION @extschema@._no_answer IS
'Stands in for the mean, which every answer uses, when that would be wrong.';

CREATE OR REPLACE VIEW @extschema@._settings AS  -- noqa: disable=AM04,ST11
SELECT
    -- Below this lie only folded changes, which an old snapshot may keep from being vacuumed.
    -- On another server, as after a restore, the ids of transactions mean something else.
    CASE WHEN control.server_start = pg_postmaster_start_time() THEN control.folded_below ELSE '0' END AS pending_from,
    control.*
FROM (SELECT) AS one_row
LEFT JOIN @extschema@._control AS control ON control.id = 1;  -- noqa: enable=all

COMMENT ON VIEW @extschema@._settings IS 'Always one row: that of _control, and where a scan of _pending starts.';

CREATE OR REPLACE VIEW @extschema@._state AS
SELECT
    overall.n,
    overall.total,
    CASE
        WHEN
            control.uncounted OR row_security_active(@extschema@._source_table())
            OR NOT @extschema@._is_bound()
            THEN @extschema@._no_answer(control.uncounted)
        ELSE @extschema@._mean(overall.total, overall.n)
    END AS mean,
    overall.low,
    overall.high,
    CASE
        WHEN control.clip IS NOT FALSE
            THEN coalesce(control.scale_min, CASE WHEN coalesce(control.clip, size.large) THEN overall.low END)
    END AS clip_low,
    CASE
        WHEN control.clip IS NOT FALSE
            THEN coalesce(control.scale_max, CASE WHEN coalesce(control.clip, size.large) THEN overall.high END)
    END AS clip_high,
    @extschema@._damping(control.rank_damping, size.large) AS damping,
    size.large OR control.rank_damping IS NOT NULL AS is_ordered,
    greatest(control.anchor, control.old_anchor) AS highest_anchor,
    coalesce(control.user_penalty, 0) AS user_penalty,
    coalesce(control.item_penalty, 0) AS item_penalty,
    control.fitted_at IS NOT NULL AS fitted,
    control.liked_from,
    overall.has_pending
FROM @extschema@._settings AS control
CROSS JOIN
    LATERAL (
        SELECT
            coalesce(control.n, 0) + coalesce(sum(pending.n)::bigint, 0) AS n,
            coalesce(control.total, 0) + coalesce(sum(pending.total), 0) AS total,
            least(control.low, min(pending.low)) AS low,
            greatest(control.high, max(pending.high)) AS high,
            sum(pending.n) IS NOT NULL AS has_pending
        FROM @extschema@._pending AS pending
        WHERE pending.writer >= control.pending_from
    ) AS overall
CROSS JOIN LATERAL (SELECT overall.n >= 1000 AS large) AS size;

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
FROM (
    SELECT (unnest(changes)).* FROM @extschema@._pending
    WHERE writer >= (SELECT control.pending_from FROM @extschema@._settings AS control)
) AS change
WHERE change.item_id IS NOT NULL
GROUP BY change.item_id;

COMMENT ON VIEW @extschema@._changes IS 'The pending change to each item.';

CREATE OR REPLACE VIEW @extschema@._changed_items AS
SELECT
    change.item_id,
    merged.n,
    merged.total,
    @extschema@._mean(merged.total, merged.n) AS mean,
    coalesce(stored.rater_bias, 0) AS rater_bias
FROM @extschema@._changes AS change
-- OFFSET keeps this a lookup for each item, however small the table was when the plan was made.
LEFT JOIN LATERAL (
    SELECT t.n, t.total, t.rater_bias FROM @extschema@._totals AS t
    WHERE t.item_id = change.item_id OFFSET 0
) AS stored ON TRUE
CROSS JOIN LATERAL (
    SELECT change.n + coalesce(stored.n, 0) AS n, change.total + coalesce(stored.total, 0) AS total
) AS merged;

COMMENT ON VIEW @extschema@._changed_items IS 'The current figures of the items with a pending change.';

CREATE OR REPLACE VIEW @extschema@._item_stats AS
SELECT item.item_id, item.n, item.total, item.mean, item.rater_bias
FROM (
    -- A first branch with no condition of its own lets a join to a few items use the index.
    SELECT item_id, n, total, mean, rater_bias, FALSE AS changed FROM @extschema@._totals
    UNION ALL
    SELECT item_id, n, total, mean, rater_bias, TRUE AS changed FROM @extschema@._changed_items
) AS item
WHERE item.changed OR item.item_id NOT IN (SELECT change.item_id FROM @extschema@._changes AS change);

COMMENT ON VIEW @extschema@._item_stats IS 'The current figures of each item. Some may have no ratings left.';
