-- What is due and what is stale, from statistics and times alone. docs/upkeep.md has these rules as a table.

CREATE TYPE @extschema@._step AS (
    name text, ran_at timestamptz, n_changed bigint, is_due boolean, is_stale boolean, failure text
);

COMMENT ON TYPE @extschema@._step IS
'How a step of upkeep stands. n_changed is an estimate, and NULL if there is none.';

CREATE OR REPLACE FUNCTION @extschema@._rows_changed(run @extschema@._runs, mark @extschema@._mark, n_rows bigint)
RETURNS bigint
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE
        WHEN by_size IS NULL OR (run).home <> (mark).home THEN NULL
        -- The counts were reset, or have yet to show what the run's own session wrote.
        WHEN by_count < 0 THEN nullif(greatest(by_size, 0), 0)
        ELSE greatest(by_count, by_size, 0)
    END
    FROM (SELECT
        (mark).n_writes - (run).n_writes AS by_count,
        -- One row can add a page, so the first does not count.
        n_rows * (abs((mark).n_bytes - (run).n_bytes) - 8192.0) / greatest((mark).n_bytes, (run).n_bytes, 1) AS by_size
    ) AS signs;
$$;

COMMENT ON FUNCTION @extschema@._rows_changed IS
'About how many rows have been written since a run. NULL if nothing tells.';

CREATE OR REPLACE FUNCTION @extschema@._needs_python(step text)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT step = 'tastes' OR step = 'links' AND EXISTS (SELECT FROM @extschema@._link_model WHERE method = 'ease');
$$;

COMMENT ON FUNCTION @extschema@._needs_python IS 'Whether SQL could put only a worse model in the place of this one.';

CREATE OR REPLACE FUNCTION @extschema@._backlog()
RETURNS bigint
LANGUAGE sql STABLE
AS $$
    SELECT (SELECT coalesce(sum(size), 0) FROM @extschema@._waiting(pending_from, pending_also)) + (
        SELECT count(*) FROM (SELECT FROM @extschema@._part_totals WHERE part = ANY(gone) LIMIT 100000) AS to_take_off
    )
    FROM @extschema@._read_counts();
$$;

COMMENT ON FUNCTION @extschema@._backlog IS
'How many changes to items each query has to add up, until they are folded.';

CREATE OR REPLACE FUNCTION @extschema@._scheduled_steps(n_rows bigint)
RETURNS SETOF @extschema@._step
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
    WITH counted (burst, due_after, stale_after) AS (
        VALUES (least(n_rows / 1000, 1000), interval '1 hour', interval '1 day')
    ),
    learned (burst, due_after, stale_after) AS (
        VALUES (n_rows / 20, interval '1 day', interval '7 days')
    ),
    in_use (name) AS (
        SELECT 'totals', * FROM counted WHERE NOT @extschema@._is_watched() OR @extschema@._blind_spot() IS NOT NULL
        UNION ALL
        SELECT 'trends', * FROM counted
        UNION ALL
        SELECT 'links', learned.* FROM learned, @extschema@._link_model
        UNION ALL
        SELECT CASE method WHEN 'factors' THEN 'tastes' ELSE 'biases' END, learned.*
        FROM learned, @extschema@._least_squares
    )
    SELECT
        name, ran_at, n_changed,
        (rests_until > now()) IS NOT true AND (
            ran_at IS NULL AND n_rows > 0 OR n_changed > burst OR has_changed AND age > due_after
        ) IS true,
        (n_changed > n_rows / 10 OR has_changed AND age > stale_after) IS true,
        failure
    FROM @extschema@._take_mark() AS mark CROSS JOIN in_use LEFT JOIN @extschema@._runs AS run ON step = name,
        LATERAL (SELECT @extschema@._rows_changed(run, mark, n_rows) AS n_changed, now() - ran_at AS age) AS since,
        LATERAL (SELECT n_changed IS DISTINCT FROM 0 AS has_changed) AS unless_known;
$$;

COMMENT ON FUNCTION @extschema@._scheduled_steps IS
'The steps that go by how much has been written, and how long ago they ran.';

CREATE OR REPLACE FUNCTION @extschema@._lacks_links(trends @extschema@._trends[] DEFAULT NULL)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT EXISTS (
        SELECT FROM @extschema@._link_model LEFT JOIN @extschema@._runs ON step = 'links'
        WHERE (rests_until > now()) IS NOT true AND NOT unlinked @> @extschema@._unlinked(trends)
    );
$$;

COMMENT ON FUNCTION @extschema@._lacks_links IS
'Whether an item with no links has begun to trend since they were learned.';

CREATE OR REPLACE FUNCTION @extschema@._due_steps()
RETURNS text[]
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
@planned_for_lookups@
AS $$
DECLARE
    due text[];
    is_closed boolean;
    needs_recount boolean;
    counts @extschema@._counts;
BEGIN
    counts := @extschema@._read_counts();
    SELECT relrowsecurity INTO is_closed FROM pg_class WHERE oid = @extschema@._own('_totals');
    needs_recount := counts.trouble IS NOT NULL OR @extschema@._is_watched() AND @extschema@._doubt() IS NOT NULL
        -- A dump may have lost the trace of a doubt.
        OR EXISTS (SELECT FROM @extschema@._runs WHERE step = 'totals' AND home <> @extschema@._home())
        OR NOT is_closed AND @extschema@._hidden_from(NULL) IS NOT NULL;  -- which a recount also sees to
    due := ARRAY(
        SELECT name FROM @extschema@._scheduled_steps(counts.n)
        WHERE (is_due OR name = 'links' AND @extschema@._lacks_links())
            AND (counts.n > 0 OR name IN ('totals', 'trends'))
        UNION ALL
        SELECT 'totals' WHERE needs_recount
        UNION ALL
        SELECT 'backlog' WHERE @extschema@._backlog() > 200
    );
    RAISE SQLSTATE 'BP001';  -- to let go of the source
EXCEPTION WHEN SQLSTATE 'BP001' THEN
    RETURN due;
END
$$;

COMMENT ON FUNCTION @extschema@._due_steps IS 'What maintain has to do.';
