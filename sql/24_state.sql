-- What is known now: the stored totals, plus the changes that wait to be folded in, less the parts that are gone.

CREATE OR REPLACE FUNCTION @extschema@._no_answer(trouble text)
RETURNS double precision
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF trouble = 'uncounted' THEN
        RAISE EXCEPTION 'the attached table has not been counted yet'
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run refresh(), or wait for the one under way.';
    ELSIF trouble = 'swapped' THEN
        RAISE EXCEPTION 'the source has been swapped: %', @extschema@._swapped_name()
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Attach again, to say which one is meant.';
    END IF;
    RAISE EXCEPTION 'row-level security now hides rows of % from role %', @extschema@._source_table(), current_user
        USING ERRCODE = 'insufficient_privilege', HINT = 'Give that role BYPASSRLS, or detach().';
END
$$;

COMMENT ON FUNCTION @extschema@._no_answer IS
'Stands in for the mean, which every answer uses, when that would be wrong.';

CREATE OR REPLACE FUNCTION @extschema@._surveyed(counts @extschema@._counts)
RETURNS @extschema@._counts
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
    SELECT
        array_agg(key) FILTER (WHERE leaf IS NOT NULL) || ''::text,
        array_agg(part) FILTER (WHERE leaf IS NULL AND part IS NOT NULL) || counts.gone,
        bool_or(is_behind) IS true
    INTO counts.keys, counts.gone, counts.is_behind FROM @extschema@._survey();
    IF counts.is_behind THEN
        SELECT * INTO counts FROM @extschema@._afresh(counts, '_read_counts()');
        counts.is_behind := true;
        RETURN counts;
    END IF;

    SELECT coalesce(sum(n), 0), coalesce(sum(total), 0), min(low), max(high), true
    INTO counts.n, counts.total, counts.low, counts.high, counts.has_pending
    FROM (
        SELECT n, total, NULL::double precision AS low, NULL::double precision AS high FROM @extschema@._tally
        UNION ALL
        SELECT 0, 0, low, high FROM @extschema@._parts WHERE key = ANY(counts.keys)
        UNION ALL
        SELECT n, total, low, high FROM @extschema@._waiting(counts.pending_from, counts.pending_also)
        WHERE key = ANY(counts.keys)
        UNION ALL
        SELECT -n, -total, NULL, NULL FROM @extschema@._part_counts() WHERE part = ANY(counts.gone)
    ) AS terms;
    RETURN counts;
END
$$;

COMMENT ON FUNCTION @extschema@._surveyed IS
'Corrects the counts for a change to the source that no fold has recorded.';

CREATE OR REPLACE FUNCTION @extschema@._read_counts()
RETURNS @extschema@._counts
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    binding regclass := @extschema@._binding();
    source regclass;
    seen record;
    counts @extschema@._counts;
BEGIN
    IF binding IS NULL THEN
        PERFORM @extschema@._require_bound();
    END IF;
    source := @extschema@._source_table();
    IF NOT pg_has_role(@extschema@._caller(), current_user, 'USAGE') THEN
        PERFORM @extschema@._check_caller();
    END IF;

    SELECT
        (
            r.n + coalesce(pending.n, 0), r.total + coalesce(pending.total, 0),
            least(r.low, pending.low), greatest(r.high, pending.high), r.highest_anchor,
            pending.n IS NOT NULL, r.pending_from, r.pending_also, r.keys, r.gone, false, NULL
        )::@extschema@._counts AS counts,
        r.is_unmoved AND r.gone IS NULL AND pending.is_known IS NOT false AS is_whole, r.is_uncounted
    INTO seen
    FROM @extschema@._recorded() AS r, LATERAL (
        SELECT sum(n) AS n, sum(total) AS total, min(low) AS low, max(high) AS high,
            bool_and(key = ANY(r.keys)) AS is_known
        FROM @extschema@._waiting(r.pending_from, r.pending_also)
    ) AS pending;
    counts := seen.counts;

    IF row_security_active(source) THEN
        counts.trouble := 'hidden';
    ELSIF (source = @extschema@._never_renamed()) IS NOT true AND @extschema@._swapped_name() IS NOT NULL THEN
        counts.trouble := 'swapped';
    ELSIF seen.is_uncounted THEN
        counts.trouble := 'uncounted';
    ELSIF NOT seen.is_whole THEN
        RETURN @extschema@._surveyed(counts);
    END IF;
    RETURN counts;
END
$$;

COMMENT ON FUNCTION @extschema@._read_counts IS
'The overall figures. If they say is_behind, this snapshot cannot see the source, and the query must be run afresh.';

CREATE OR REPLACE VIEW @extschema@._state AS
SELECT
    overall.n,
    overall.total,
    CASE
        WHEN overall.trouble IS NULL THEN @extschema@._mean(overall.total, overall.n)
        ELSE @extschema@._no_answer(overall.trouble)
    END AS mean,
    overall.low,
    overall.high,
    CASE
        WHEN settings.clip IS NOT FALSE
            THEN coalesce(settings.scale_min, CASE WHEN coalesce(settings.clip, size.large) THEN overall.low END)
    END AS clip_low,
    CASE
        WHEN settings.clip IS NOT FALSE
            THEN coalesce(settings.scale_max, CASE WHEN coalesce(settings.clip, size.large) THEN overall.high END)
    END AS clip_high,
    @extschema@._damping(settings.rank_damping, size.large) AS damping,
    size.large OR settings.rank_damping IS NOT NULL AS is_ordered,
    overall.highest_anchor,
    coalesce(settings.user_penalty, 0) AS user_penalty,
    coalesce(settings.item_penalty, 0) AS item_penalty,
    settings.fitted_at IS NOT NULL AS fitted,
    settings.liked_from,
    overall.has_pending,
    overall.pending_from,
    overall.pending_also,
    overall.keys,
    overall.gone,
    overall.is_behind,
    overall.trouble
FROM @extschema@._read_counts() AS overall
LEFT JOIN @extschema@._settings AS settings ON settings.id = 1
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

CREATE OR REPLACE FUNCTION @extschema@._lock_partitions()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    locking constant text := $q$SELECT FROM pg_partition_tree(@extschema@._source_table())$q$;
BEGIN
    -- To wait for one while holding the others would deadlock with a migration that takes them in another order.
    PERFORM @extschema@._patiently(ARRAY[locking]);
EXCEPTION WHEN lock_not_available THEN
    EXECUTE locking;  -- this transaction is the application's too, so it waits as any query would
END
$$;

COMMENT ON FUNCTION @extschema@._lock_partitions IS 'Locks a partitioned source for reading, all of it at once.';

CREATE OR REPLACE FUNCTION @extschema@._lock_and_read_state()
RETURNS @extschema@._state
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    binding regclass := @extschema@._binding();
    state @extschema@._state;
BEGIN
    IF binding IS NULL THEN
        PERFORM @extschema@._require_bound();
    END IF;
    IF pg_partition_root(@extschema@._source_table()) IS NOT NULL THEN
        PERFORM @extschema@._lock_partitions();
    END IF;
    PERFORM FROM (SELECT FROM @extschema@._native OFFSET 0) AS unread WHERE false;
    SELECT * INTO state FROM @extschema@._state;
    RETURN state;
END
$$;

COMMENT ON FUNCTION @extschema@._lock_and_read_state IS
'The state for a query that goes on to read the source, which must not be rewritten in between.';
