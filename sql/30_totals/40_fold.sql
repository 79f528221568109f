-- Folding moves pending changes into the totals. One transaction folds at a time, and within a budget of items.

CREATE OR REPLACE FUNCTION @extschema@._record_survey(at_most bigint)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = on
AS $$
DECLARE
    survey @extschema@._generation[] := ARRAY(SELECT s FROM @extschema@._survey(at_most) AS s);
BEGIN
    -- An old snapshot may miss changes to a file that was replaced since, be it by this very transaction.
    IF EXISTS (
        SELECT FROM unnest(survey) AS s LEFT JOIN pg_class ON oid = s.leaf
        WHERE s.is_behind OR at_most IS NOT NULL AND NOT @extschema@._is_read_committed()
            AND s.part IS NULL AND s.leaf IS NOT NULL AND (age(pg_class.xmin) > 0) IS NOT true
    ) THEN
        RAISE serialization_failure;
    END IF;
    UPDATE @extschema@._tally SET
        doubt = @extschema@._lasting_doubt(survey), meaning = coalesce(meaning, @extschema@._meaning()),
        binding = @extschema@._own('_source_rows'), surveyed_at = clock_timestamp();

    DELETE FROM @extschema@._pending WHERE key = ANY(ARRAY(SELECT key FROM unnest(survey) WHERE leaf IS NULL));
    UPDATE @extschema@._pending AS change SET key = @extschema@._key(s.leaf)
    FROM unnest(survey) AS s WHERE s.key = change.key AND s.key <> @extschema@._key(s.leaf);

    UPDATE @extschema@._parts AS part SET
        key = @extschema@._key(s.leaf), leaf = s.leaf, root = coalesce(pg_partition_root(s.leaf), s.leaf),
        stamp = s.stamp
    FROM unnest(survey) AS s WHERE s.part = part.id;
    INSERT INTO @extschema@._parts (id, key, leaf, root, stamp)
    SELECT coalesce((SELECT max(id) FROM @extschema@._parts), 0) + row_number() OVER (), *
    FROM (
        SELECT @extschema@._key(leaf) AS key, leaf, coalesce(pg_partition_root(leaf), leaf), stamp
        FROM unnest(survey) WHERE leaf IS NOT NULL
        UNION
        SELECT '', NULL, NULL, NULL
    ) AS found
    WHERE key NOT IN (SELECT key FROM @extschema@._parts WHERE key IS NOT NULL);
END
$$;

COMMENT ON FUNCTION @extschema@._record_survey IS
'Gives each table of the source a part under its current key, and marks the parts that are gone.';

CREATE OR REPLACE FUNCTION @extschema@._take_pending(
    budget bigint, OUT taken @extschema@._part_totals[], OUT n_taken bigint, OUT has_new_key boolean,
    OUT next_from xid8, OUT next_also xid8[]
)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    recorded record;
BEGIN
    SELECT pending_from, pending_also, keys INTO recorded FROM @extschema@._recorded();
    WITH oldest AS MATERIALIZED (
        SELECT address, writer, key = ANY(recorded.keys) AS is_known,
            sum(size) OVER (ORDER BY writer ROWS UNBOUNDED PRECEDING) - size < budget AS fits
        FROM @extschema@._waiting(recorded.pending_from, recorded.pending_also)
        ORDER BY writer LIMIT budget + 1
    ),
    deleted AS (
        DELETE FROM @extschema@._pending WHERE ctid = ANY(ARRAY(SELECT address FROM oldest WHERE is_known AND fits))
        RETURNING key, size, least(low, rating) AS low, greatest(high, rating) AS high,
            @extschema@._changes_in(changes, item_id, n, rating) AS changes
    ),
    parts AS MATERIALIZED (
        SELECT id, key, part.low AS old_low, part.high AS old_high,
            least(part.low, seen.low) AS low, greatest(part.high, seen.high) AS high
        FROM (SELECT key, min(low) AS low, max(high) AS high FROM deleted GROUP BY key) AS seen
        JOIN @extschema@._parts AS part USING (key)
    ),
    widened AS (
        UPDATE @extschema@._parts AS part SET low = parts.low, high = parts.high FROM parts
        WHERE part.id = parts.id AND (parts.low, parts.high) IS DISTINCT FROM (old_low, old_high)
    )
    SELECT
        ARRAY(
            SELECT (id, item_id, sum(n), sum(total))::@extschema@._part_totals
            FROM (SELECT id, (unnest(changes)).* FROM deleted JOIN parts USING (key)) AS change
            GROUP BY id, item_id HAVING sum(n) <> 0 OR sum(total) <> 0
        ),
        (SELECT coalesce(sum(size), 0) FROM deleted),
        EXISTS (SELECT FROM oldest WHERE NOT is_known),
        least(
            (SELECT min(writer::text::numeric)::text::xid8 FROM oldest WHERE NOT (is_known AND fits)),
            pg_snapshot_xmax(pg_current_snapshot())
        ),
        ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot()) UNION SELECT pg_current_xact_id())
    INTO taken, n_taken, has_new_key, next_from, next_also;
    next_also := ARRAY(SELECT writer FROM unnest(next_also) AS writer WHERE writer < next_from);
END
$$;

COMMENT ON FUNCTION @extschema@._take_pending IS
'Removes the oldest pending changes and returns their sums, and which transactions may still have some.';

CREATE OR REPLACE FUNCTION @extschema@._add_to_parts(taken @extschema@._part_totals[])
RETURNS @extschema@._change[]
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    emptied tid[];
    added @extschema@._change[];
BEGIN
    WITH change AS MATERIALIZED (
        SELECT *, (octet_length(item_id::text) > 2000) IS true AS is_too_long FROM unnest(taken)
    ),
    -- No index can hold such an id, so its change stays pending for good.
    put_back AS (
        INSERT INTO @extschema@._pending (key, n, total, changes)
        SELECT key, n, total, ARRAY[(item_id, n, total)::@extschema@._change]
        FROM change JOIN @extschema@._parts ON id = part WHERE is_too_long
    ),
    itemless AS (
        UPDATE @extschema@._parts SET itemless_n = itemless_n + n, itemless_total = itemless_total + total
        FROM change WHERE id = part AND item_id IS NULL
    ),
    stored AS (
        INSERT INTO @extschema@._part_totals AS was
        SELECT part, item_id, n, total FROM change WHERE item_id IS NOT NULL AND NOT is_too_long
        ON CONFLICT (part, item_id) DO UPDATE SET n = was.n + excluded.n, total = was.total + excluded.total
        RETURNING ctid AS address, n = 0 AND total = 0 AS is_empty
    )
    SELECT
        ARRAY(SELECT address FROM stored WHERE is_empty),
        ARRAY(SELECT (item_id, n, total)::@extschema@._change FROM change WHERE NOT is_too_long)
    INTO emptied, added;
    IF emptied <> '{}' THEN
        DELETE FROM @extschema@._part_totals WHERE ctid = ANY(emptied);
    END IF;
    RETURN added;
END
$$;

COMMENT ON FUNCTION @extschema@._add_to_parts IS 'Adds changes to their parts, and returns them for _totals.';

CREATE OR REPLACE FUNCTION @extschema@._take_gone(gone integer[], budget bigint)
RETURNS @extschema@._change[]
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    removed @extschema@._change[];
BEGIN
    WITH deleted AS (
        DELETE FROM @extschema@._part_totals
        WHERE ctid = ANY(ARRAY(SELECT ctid FROM @extschema@._part_totals WHERE part = ANY(gone) LIMIT budget))
        RETURNING item_id, -n, -total
    ),
    finished AS (
        DELETE FROM @extschema@._parts WHERE id = ANY(gone) AND (SELECT count(*) FROM deleted) < budget
        RETURNING NULL::@item_id@, -itemless_n, -itemless_total
    )
    SELECT array_agg(change.*::@extschema@._change) INTO removed
    FROM (TABLE deleted UNION ALL TABLE finished) AS change;
    RETURN coalesce(removed, '{}');
END
$$;

COMMENT ON FUNCTION @extschema@._take_gone IS 'Removes totals of parts that are gone, and returns them negated.';

CREATE OR REPLACE FUNCTION @extschema@._fold(budget bigint)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
@planned_for_lookups@
SET work_mem = '64MB'
AS $$
DECLARE
    -- A survey only counts rows, which costs a hundredth of folding them.
    survey_budget constant bigint := 100 * budget;
    recorded record;
    is_surveyed boolean := false;
    has_new_key boolean := false;
    may_restart boolean := (budget > 10000) IS NOT false;
    step bigint;
    pending record;
    sweep record;
    changes @extschema@._change[];
    spent bigint;
    tally @extschema@._tally;
BEGIN
    LOOP
        SELECT is_unmoved, gone INTO recorded FROM @extschema@._recorded();
        IF NOT is_surveyed AND (has_new_key OR NOT recorded.is_unmoved) THEN
            PERFORM @extschema@._record_survey(survey_budget);
            is_surveyed := true;
            CONTINUE;
        END IF;

        step := least(budget, 250000);  -- which bounds the memory
        pending := @extschema@._take_pending(step);
        changes := @extschema@._add_to_parts(pending.taken);
        spent := pending.n_taken;
        IF recorded.gone IS NOT NULL AND spent < step THEN
            changes := changes || @extschema@._take_gone(recorded.gone, step - spent);
            spent := greatest(spent, cardinality(changes));
        END IF;

        SELECT * INTO tally FROM @extschema@._tally WHERE id = 1;
        SELECT tally.n + coalesce(sum(n), 0), tally.total + coalesce(sum(total), 0) INTO tally.n, tally.total
        FROM unnest(changes);
        sweep := @extschema@._sweep(tally, step - spent, may_restart);
        tally := sweep.tally;
        IF sweep.swept IS NOT NULL THEN
            changes := changes || ARRAY(SELECT (id, 0, 0)::@extschema@._change FROM unnest(sweep.swept) AS id);
            spent := spent + cardinality(sweep.swept);
        END IF;
        PERFORM @extschema@._place(changes, tally.anchor);
        UPDATE @extschema@._tally
        SET (n, total, anchor, old_anchor, swept_to)
            = (tally.n, tally.total, tally.anchor, tally.old_anchor, tally.swept_to)
        WHERE id = 1;
        PERFORM @extschema@._seal(pending.next_from, pending.next_also);

        budget := budget - spent;
        has_new_key := pending.has_new_key AND NOT is_surveyed;
        EXIT WHEN budget <= 0 OR NOT has_new_key AND spent < step / 2 AND tally.old_anchor IS NULL;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._fold IS
'Brings the stored totals up to date for so many items or, given NULL, for all. The caller must hold the totals.';
