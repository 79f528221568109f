-- Folding moves pending changes into the totals, and keeps the items in order. It never waits for a writer.

CREATE OR REPLACE FUNCTION @extschema@._place(INOUT item @extschema@._totals)
LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    item.mean := @extschema@._mean(item.total, item.n);
    item.n_bound := item.n;
    IF item.n <= 0 THEN
        item.bound := NULL;
        RETURN;
    END IF;
    item.bound := @extschema@._shrink(
        @extschema@._bias(item.mean, item.anchor, item.rater_bias, item.n, item.penalty), item.n, item.damping
    );
    -- Rounded, the place of a much-rated item seldom changes, so most writes leave the index alone.
    -- Exact, the places of little-rated items show the scan which of them tie.
    IF item.n >= 64 THEN
        item.bound := @extschema@._round_up(item.bound, 6);
        item.n_bound := @extschema@._round_up(item.n, 3);
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._place IS
'Fills in an item''s mean, and upper bounds on its count and on its part of the score at the anchor.';

CREATE OR REPLACE FUNCTION @extschema@._sweep(budget bigint)
RETURNS @item_id@[]
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    settings @extschema@._settings := (SELECT s FROM @extschema@._settings AS s WHERE id = 1);
    mean double precision := (SELECT @extschema@._mean(total, n) FROM @extschema@._overall);
    best double precision := (SELECT max(bound) FROM @extschema@._totals);
    swept @item_id@[];
BEGIN
    -- A list scans past its last hit by as much as the mean has drifted. A small write lets a sweep finish first.
    IF abs(mean - settings.anchor) > 0.004 * coalesce(best, 0) AND mean <> settings.anchor
        AND (settings.old_anchor IS NULL OR budget > 1000)
    THEN
        UPDATE @extschema@._settings SET old_anchor = greatest(old_anchor, anchor), anchor = mean, swept_to = NULL
        WHERE id = 1 RETURNING * INTO settings;
    END IF;

    IF settings.old_anchor IS NULL THEN
        RETURN '{}';
    ELSIF settings.swept_to IS NULL THEN
        swept := ARRAY(SELECT item_id FROM @extschema@._totals ORDER BY item_id LIMIT budget);
    ELSE
        swept := ARRAY(
            SELECT item_id FROM @extschema@._totals WHERE item_id > settings.swept_to ORDER BY item_id LIMIT budget
        );
    END IF;
    UPDATE @extschema@._settings
    SET swept_to = swept[budget], old_anchor = CASE WHEN cardinality(swept) = budget THEN old_anchor END
    WHERE id = 1;
    RETURN swept;
END
$$;

COMMENT ON FUNCTION @extschema@._sweep IS
'Follows the global mean with the anchor, and names the next items to move to it, so that no write pays for all.';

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
    merged @extschema@._change[];
    budget bigint;
    swept @item_id@[];
    busy @extschema@._change[];
    emptied @item_id@[];
    state record;
BEGIN
    PERFORM FROM @extschema@._settings WHERE id = 1 FOR NO KEY UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    WITH taken AS (
        DELETE FROM @extschema@._pending WHERE written_at > '-infinity' RETURNING *
    ),
    overall AS (
        UPDATE @extschema@._slots AS s
        SET n = s.n + t.n, total = s.total + t.total, low = least(s.low, t.low), high = greatest(s.high, t.high)
        FROM (SELECT sum(n) AS n, sum(total) AS total, min(low) AS low, max(high) AS high FROM taken) AS t
        WHERE s.slot = 0 AND (t.n <> 0 OR t.total <> 0 OR t.low IS NOT NULL)
    ),
    by_item AS (
        SELECT c.item_id, sum(c.n)::bigint AS n, sum(c.total) AS total
        FROM taken, unnest(taken.changes) AS c
        GROUP BY c.item_id
    )
    SELECT array_agg((item_id, n, total)::@extschema@._change), 64 + 4 * coalesce(sum(abs(n)) + count(*), 0)
    INTO merged, budget
    FROM by_item;

    -- Until the changes are stored the totals show none of them, but the overall figures are complete.
    swept := @extschema@._sweep(CASE WHEN sweep_all THEN 2147483647 ELSE least(budget, 2147483647) END);
    IF merged IS NULL AND swept = '{}' THEN
        RETURN true;
    END IF;
    SELECT s.anchor, now.item_penalty, now.stored_damping, now.fitted INTO state
    FROM @extschema@._settings AS s, @extschema@._state AS now WHERE s.id = 1;

    WITH change AS (
        SELECT item_id, sum(n)::bigint AS n, sum(total) AS total
        FROM (SELECT * FROM unnest(merged) UNION ALL SELECT unnest(swept), 0, 0) AS c
        GROUP BY item_id
    ),
    claimed AS MATERIALIZED (
        SELECT
            change,
            change.item_id,
            change.n + coalesce(held.n, 0) AS n,
            change.total + coalesce(held.total, 0) AS total,
            held.n IS NULL
                AND (SELECT n FROM @extschema@._totals WHERE item_id = change.item_id) IS NOT NULL AS is_busy
        FROM change
        LEFT JOIN LATERAL (
            SELECT n, total FROM @extschema@._totals WHERE item_id = change.item_id FOR UPDATE SKIP LOCKED
        ) AS held ON true
    ),
    -- ON CONFLICT cannot wait here: we hold each old row, and only a folder adds new ones.
    stored AS (
        INSERT INTO @extschema@._totals
        SELECT (placed).*
        FROM (
            SELECT @extschema@._place((
                n, NULL,
                coalesce((SELECT f.rater_bias FROM @extschema@._fitted AS f
                          WHERE state.fitted AND f.item_id = claimed.item_id), 0),
                state.anchor, state.item_penalty, state.stored_damping, NULL, NULL, item_id, total
            )) AS placed
            FROM claimed WHERE NOT is_busy
            OFFSET 0
        ) AS once
        ON CONFLICT (item_id) DO UPDATE
        SET (n, mean, rater_bias, anchor, penalty, damping, bound, n_bound, item_id, total) = ROW(excluded.*)
    )
    SELECT
        array_agg(((change).item_id, (change).n, (change).total)::@extschema@._change) FILTER (WHERE is_busy),
        array_agg(item_id) FILTER (WHERE NOT is_busy AND n = 0 AND total = 0)
    INTO busy, emptied
    FROM claimed;

    IF emptied IS NOT NULL THEN
        DELETE FROM @extschema@._totals WHERE item_id = ANY(emptied);
    END IF;
    -- Even a change of nothing stays: it tells readers not to trust that item's stored place.
    IF busy IS NOT NULL THEN
        INSERT INTO @extschema@._pending (n, total, changes, folds) VALUES (0, 0, busy, false);
    END IF;
    RETURN true;
END
$$;

COMMENT ON FUNCTION @extschema@._fold IS 'Folds what no writer holds. Returns false if another is folding.';

CREATE OR REPLACE FUNCTION @extschema@._reorder()
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    UPDATE @extschema@._settings SET old_anchor = greatest(old_anchor, anchor), swept_to = NULL WHERE id = 1;
    SELECT @extschema@._fold(sweep_all => true);
$$;

COMMENT ON FUNCTION @extschema@._reorder IS 'Places every item anew, after a change to what the order rests on.';

CREATE OR REPLACE FUNCTION @extschema@._fold_at_commit()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '20ms'
AS $$
BEGIN
    -- A large change left pending would slow every list, so it is worth a few more tries.
    FOR pause IN 0..CASE WHEN cardinality(NEW.changes) > 1000 THEN 10 ELSE 0 END LOOP
        PERFORM pg_sleep(pause * 0.01) WHERE pause > 0;
        EXIT WHEN @extschema@._fold(sweep_all => false);
    END LOOP;
    RETURN NULL;
EXCEPTION WHEN serialization_failure OR lock_not_available OR deadlock_detected THEN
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
        ALTER TABLE @extschema@._pending ENABLE ALWAYS TRIGGER _fold_at_commit;
    END IF;
END
$$;
