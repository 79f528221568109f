-- The overall figures: the stored totals, plus the changes that wait to be folded in, less the parts that are gone.

CREATE TYPE @extschema@._counts AS (
    n bigint, total numeric, low double precision, high double precision, highest_anchor double precision,
    has_pending boolean, pending_from xid8, pending_also xid8[], keys text[], gone integer[],
    is_behind boolean, trouble text
);

COMMENT ON TYPE @extschema@._counts IS
'The overall figures. If they say is_behind, this snapshot cannot see the source, and the query must be run afresh.';

CREATE OR REPLACE FUNCTION @extschema@._trouble(is_uncounted boolean)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT CASE
        WHEN row_security_active(@extschema@._source_table()) THEN 'hidden'
        WHEN @extschema@._never_renamed() IS NULL AND @extschema@._swapped_name() IS NOT NULL THEN 'swapped'
        WHEN is_uncounted THEN 'uncounted'
    END;
$$;

COMMENT ON FUNCTION @extschema@._trouble IS 'Why there can be no answer now. NULL if there can.';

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

CREATE OR REPLACE FUNCTION @extschema@._are_parts_unmoved()
RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (SELECT is_unmoved FROM @extschema@._recorded());
END
$$;

COMMENT ON FUNCTION @extschema@._are_parts_unmoved IS
'Looks at every part, in a statement that a plain table never starts.';

CREATE OR REPLACE FUNCTION @extschema@._surveyed_counts()
RETURNS @extschema@._counts
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    counts @extschema@._counts;
BEGIN
    PERFORM @extschema@._check_caller();
    SELECT highest_anchor, pending_from, pending_also, keys, gone, false, @extschema@._trouble(is_uncounted)
    INTO counts.highest_anchor, counts.pending_from, counts.pending_also, counts.keys, counts.gone,
        counts.is_behind, counts.trouble
    FROM @extschema@._recorded();
    IF counts.trouble IS NULL THEN
        SELECT
            array_agg(key) FILTER (WHERE leaf IS NOT NULL) || ''::text,
            array_agg(part) FILTER (WHERE leaf IS NULL AND part IS NOT NULL) || counts.gone,
            bool_or(is_behind) IS true
        INTO counts.keys, counts.gone, counts.is_behind FROM @extschema@._survey();
    END IF;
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

COMMENT ON FUNCTION @extschema@._surveyed_counts IS
'The counts after a change to the source that no fold has recorded.';

CREATE OR REPLACE FUNCTION @extschema@._current_counts()
RETURNS SETOF @extschema@._counts
LANGUAGE sql STABLE PARALLEL SAFE
AS $$
    SELECT (counts).* FROM (SELECT coalesce(
        (
            SELECT (
                tally.n + coalesce(pending.n, 0), tally.total + coalesce(pending.total, 0),
                least(tally.low, pending.low), greatest(tally.high, pending.high), greatest(anchor, old_anchor),
                pending.n IS NOT NULL, pending_from, pending_also, keys, NULL, false, NULL
            )::@extschema@._counts
            FROM @extschema@._tally AS tally, LATERAL (
                SELECT sum(n) AS n, sum(total) AS total, min(low) AS low, max(high) AS high,
                    bool_and(key = ANY(keys)) AS is_known
                FROM @extschema@._waiting(pending_from, pending_also)
            ) AS pending
            WHERE id = 1 AND tally.xmin = written_by AND keys IS NOT NULL AND pending.is_known IS NOT false
                AND (file_key = @extschema@._file_key() OR @extschema@._are_parts_unmoved())
                AND @extschema@._trouble(is_uncounted => false) IS NULL
                AND (pg_has_role(@extschema@._caller(), current_user, 'USAGE') OR @extschema@._check_caller())
        ),
        @extschema@._surveyed_counts()
    ) AS counts OFFSET 0) AS once;
$$;

COMMENT ON FUNCTION @extschema@._current_counts IS
'The tally plus what is pending, if it is sealed and the source is where it says. Otherwise, what a survey finds.';

CREATE OR REPLACE FUNCTION @extschema@._read_counts()
RETURNS @extschema@._counts
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
@planned_for_lookups@
AS $$
BEGIN
    PERFORM @extschema@._require_bound();
    RETURN (SELECT counts FROM @extschema@._current_counts() AS counts);
END
$$;

COMMENT ON FUNCTION @extschema@._read_counts IS 'The counts, in a statement of their own.';

CREATE OR REPLACE FUNCTION @extschema@._changes_by_item(
    pending_from xid8, pending_also xid8[], keys text[], gone integer[]
)
RETURNS jsonb
LANGUAGE plpgsql STABLE PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (
        SELECT jsonb_object_agg(item_id::text, ARRAY[n, total])
        FROM (
            SELECT item_id, sum(n) AS n, sum(total) AS total
            FROM (
                SELECT (unnest(changes)).* FROM @extschema@._waiting(pending_from, pending_also)
                WHERE key = ANY(keys)
                UNION ALL
                SELECT item_id, -n, -total FROM @extschema@._part_totals WHERE part = ANY(gone)
            ) AS terms
            WHERE item_id IS NOT NULL GROUP BY item_id
        ) AS change
    );
END
$$;

COMMENT ON FUNCTION @extschema@._changes_by_item IS
'What _totals lacks so far, as {item id: [n, total]}. Any stage can look in that without a join.';
