-- Folding moves pending changes into the totals, and keeps the items in order. One transaction folds at a time.

CREATE OR REPLACE FUNCTION @extschema@._placed(
    item_id @item_id@, n bigint, total numeric, rater_bias double precision, control @extschema@._control
)
RETURNS SETOF @extschema@._totals
LANGUAGE sql IMMUTABLE
AS $$
    -- Rounded, the place of a much-rated item seldom changes, so most folds leave the index alone.
    -- Exact, the places of little-rated items show the scan which of them tie.
    SELECT
        n, mean, rater_bias,
        CASE WHEN n >= 64 THEN @extschema@._round_up(lift, 6) WHEN n > 0 THEN lift END,
        CASE WHEN n >= 64 THEN @extschema@._round_up(n, 3) ELSE n END,
        (control).anchor, item_id, total
    FROM (
        SELECT mean, @extschema@._shrink(
            @extschema@._bias(mean, (control).anchor, rater_bias, n, coalesce((control).item_penalty, 0)),
            n, @extschema@._damping((control).rank_damping, is_large => true)
        ) AS lift
        FROM (SELECT @extschema@._mean(total, n) AS mean OFFSET 0) AS divided
        OFFSET 0
    ) AS once;
$$;

COMMENT ON FUNCTION @extschema@._placed IS
'An item''s row of _totals, with upper bounds on its count and on its part of the score at the anchor.';

CREATE OR REPLACE FUNCTION @extschema@._fold(sweep_all boolean)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
SET work_mem = '64MB'
AS $$
DECLARE
    control @extschema@._control;
    merged @extschema@._change[];
    mean double precision;
    -- How many other items this fold moves to the anchor: a share in step with what was written.
    budget integer;
    swept @item_id@[];
    emptied @item_id@[];
BEGIN
    SELECT * INTO control FROM @extschema@._control WHERE id = 1 FOR NO KEY UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    WITH taken AS (
        DELETE FROM @extschema@._pending WHERE writer >= (SELECT pending_from FROM @extschema@._settings) RETURNING *
    )
    SELECT
        pg_snapshot_xmin(pg_current_snapshot()),
        control.n + coalesce(sum(n), 0), control.total + coalesce(sum(total), 0),
        least(control.low, min(low)), greatest(control.high, max(high)),
        CASE WHEN sweep_all THEN 2e9 ELSE least(2e9, 1 + 4 * coalesce(sum(abs(n) + cardinality(changes)), 0)) END,
        ARRAY(
            SELECT (c.item_id, sum(c.n), sum(c.total))::@extschema@._change
            FROM (SELECT (unnest(changes)).* FROM taken) AS c WHERE c.item_id IS NOT NULL
            GROUP BY c.item_id HAVING sum(c.n) <> 0 OR sum(c.total) <> 0
        )
    INTO control.folded_below, control.n, control.total, control.low, control.high, budget, merged
    FROM taken;

    -- A list scans past its last hit by as much as the mean has drifted from the anchor. So the anchor follows
    -- the mean, and a sweep takes the items along, a few at each fold. Only a large write cuts a sweep short.
    mean := @extschema@._mean(control.total, control.n);
    IF (control.old_anchor IS NULL OR budget > 1000)
        AND abs(mean - control.anchor) > 0.01 * greatest((SELECT max(bound) FROM @extschema@._totals), 0)
    THEN
        control.old_anchor := greatest(control.old_anchor, control.anchor);
        control.anchor := mean;
        control.swept_to := NULL;
    END IF;
    IF control.old_anchor IS NOT NULL THEN
        swept := ARRAY(
            (SELECT item_id FROM @extschema@._totals WHERE control.swept_to IS NULL ORDER BY item_id LIMIT budget)
            UNION ALL
            (SELECT item_id FROM @extschema@._totals WHERE item_id > control.swept_to ORDER BY item_id LIMIT budget)
        );
        control.swept_to := swept[budget];
        IF control.swept_to IS NULL THEN
            control.old_anchor := NULL;
        END IF;
        merged := merged || ARRAY(
            SELECT (id, 0, 0)::@extschema@._change
            FROM (SELECT unnest(swept) EXCEPT SELECT item_id FROM unnest(merged)) AS others (id)
        );
    END IF;

    WITH stored AS (
        INSERT INTO @extschema@._totals
        SELECT placed.*
        FROM unnest(merged) AS change
        LEFT JOIN LATERAL (
            SELECT n, total, rater_bias FROM @extschema@._totals WHERE item_id = change.item_id OFFSET 0
        ) AS was ON true
        CROSS JOIN @extschema@._placed(
            change.item_id, change.n + coalesce(was.n, 0), change.total + coalesce(was.total, 0),
            coalesce(was.rater_bias, 0), control
        ) AS placed
        ON CONFLICT (item_id) DO UPDATE
        SET (n, mean, bound, n_bound, anchor, total)
            = (excluded.n, excluded.mean, excluded.bound, excluded.n_bound, excluded.anchor, excluded.total)
        RETURNING item_id, n = 0 AND total = 0 AND rater_bias = 0 AS is_empty
    )
    SELECT ARRAY(SELECT item_id FROM stored WHERE is_empty) INTO emptied;
    IF emptied <> '{}' THEN
        DELETE FROM @extschema@._totals WHERE item_id = ANY(emptied);
    END IF;

    UPDATE @extschema@._control
    SET (n, total, low, high, anchor, old_anchor, swept_to, folded_below, server_start) = (
        control.n, control.total, control.low, control.high, control.anchor, control.old_anchor, control.swept_to,
        control.folded_below, pg_postmaster_start_time()
    )
    WHERE id = 1;
    RETURN true;
END
$$;

COMMENT ON FUNCTION @extschema@._fold IS
'Folds every pending change that it sees, or returns false if another is folding.';

CREATE OR REPLACE FUNCTION @extschema@._fold_at_commit()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '20ms'
AS $$
DECLARE
    unrenamed regclass := @extschema@._unrenamed();
BEGIN
    -- A large change left pending would slow every list, so it is worth a few more tries.
    FOR pause IN 1..10 LOOP
        IF @extschema@._fold(sweep_all => false) THEN
            -- Only the transaction that folds does this, so two cannot clash over it.
            IF unrenamed IS NULL THEN
                BEGIN
                    PERFORM @extschema@._follow_names();
                EXCEPTION WHEN OTHERS THEN  -- an event trigger may forbid it, and the write must not fail
                    RAISE LOG 'baseline_pg tracks writes slowly until refresh(): %', SQLERRM;
                END;
            END IF;
            EXIT;
        END IF;
        EXIT WHEN cardinality(NEW.changes) <= 1000;
        PERFORM pg_sleep(pause * 0.01);
    END LOOP;
    RETURN NULL;
EXCEPTION
    WHEN serialization_failure OR lock_not_available OR deadlock_detected THEN
        RETURN NULL;
    WHEN OTHERS THEN
        RAISE WARNING 'baseline_pg could not fold, so lists will slow down: %', SQLERRM;
        RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._fold_at_commit IS 'Folds if it can. What it cannot stays pending, and still counts.';

DO $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_trigger
        WHERE tgrelid = @extschema@._own('_pending') AND tgname = '_fold_at_commit'
    ) THEN
        CREATE CONSTRAINT TRIGGER _fold_at_commit AFTER INSERT ON @extschema@._pending
        DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.folds) EXECUTE FUNCTION @extschema@._fold_at_commit();
        -- From PostgreSQL 16, logical replication runs under restrictions that forbid a deferred trigger.
        CREATE TRIGGER _fold_in_replication AFTER INSERT ON @extschema@._pending
        FOR EACH ROW WHEN (NEW.folds AND current_setting('session_replication_role') = 'replica')
        EXECUTE FUNCTION @extschema@._fold_at_commit();
        ALTER TABLE @extschema@._pending ENABLE REPLICA TRIGGER _fold_in_replication;
    END IF;
END
$$;
