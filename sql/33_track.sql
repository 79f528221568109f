-- A write to the source appends its change to _pending, in its own transaction. It shares no row with any other
-- writer, so it never waits for one. A row trigger does that, since it sees every write by whatever route.

CREATE OR REPLACE FUNCTION @extschema@._append_query(counts text)
RETURNS text
LANGUAGE sql IMMUTABLE
RETURN format(
    $$
    WITH by_item AS (
        SELECT key, item_id, sum(n)::bigint AS n, sum(total) AS total, min(low) AS low, max(high) AS high
        FROM (%s) AS counts (key, item_id, n, total, low, high) WHERE key IS NOT NULL
        GROUP BY key, item_id HAVING sum(n) <> 0 OR sum(total) <> 0 OR min(low) IS NOT NULL
    )
    INSERT INTO @extschema@._pending (key, size, n, total, low, high, changes)
    SELECT key, count(*), sum(n), sum(total), min(low), max(high), array_agg((item_id, n, total)::@extschema@._change)
    FROM (SELECT *, row_number() OVER (PARTITION BY key) / 500 AS piece FROM by_item) AS numbered
    GROUP BY key, piece
    $$,
    counts
);

COMMENT ON FUNCTION @extschema@._append_query IS
'The statement that appends a query''s changes, in pieces that any fold can afford. As text, it is planned for its size.';

CREATE OR REPLACE FUNCTION @extschema@._append_doubt()
RETURNS void
LANGUAGE sql
AS $$ INSERT INTO @extschema@._pending (key, n, total, changes) VALUES ('?', 0, 0, '{}'); $$;

COMMENT ON FUNCTION @extschema@._append_doubt IS 'Lets a write that cannot be counted go on, and ends model.live.';

CREATE OR REPLACE FUNCTION @extschema@._rows_query(added text, removed text, leaf text)
RETURNS text
LANGUAGE sql STABLE
-- Grouping by rating first spares all but a few of the slow casts to numeric.
RETURN format(
    $$
    SELECT @extschema@._key(leaf), item_id, sum(n), sum(n) * rating::numeric,
        CASE WHEN sum(n) > 0 THEN rating END, CASE WHEN sum(n) > 0 THEN rating END
    FROM (%s) AS changes (leaf, item_id, rating, n) GROUP BY leaf, item_id, rating
    $$,
    (
        SELECT string_agg(format(
            'SELECT %s::oid AS leaf, r.*, %s AS n FROM %s AS written, %s AS r ("our item", "our rating")',
            leaf, side.sign, side.relation, @extschema@._rating_call()
        ), ' UNION ALL ')
        FROM (VALUES (added, 1), (removed, -1)) AS side (relation, sign)
        WHERE side.relation IS NOT NULL
    )
);

COMMENT ON FUNCTION @extschema@._rows_query IS
'The net change of rows of the source, given an expression for the table of each, whose column names it must not shadow.';

CREATE OR REPLACE FUNCTION @extschema@._track_row()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    unrenamed regclass := @extschema@._unrenamed();
    sign integer;
    address tid;
    changes text;
BEGIN
    -- 34_bulk.sql explains these.
    IF @extschema@._noted('rows') > @extschema@._few_rows() THEN
        PERFORM @extschema@._note('owed', coalesce(@extschema@._noted('owed'), 0) + CASE TG_OP WHEN 'UPDATE' THEN 2 ELSE 1 END);
        RETURN NULL;
    END IF;
    sign := @extschema@._note('rows', NULL);

    IF NOT @extschema@._is_bound() THEN
        RETURN NULL;  -- queries say so, and writes must go on
    ELSIF unrenamed IS NULL THEN
        -- Just after a rename, no kept plan knows the columns.
        changes := @extschema@._rows_query(
            CASE WHEN TG_OP <> 'DELETE' THEN '(SELECT ($1).*)' END, CASE WHEN TG_OP <> 'INSERT' THEN '(SELECT ($2).*)' END,
            TG_RELID::text
        );
        BEGIN
            EXECUTE @extschema@._append_query(changes) USING NEW, OLD;
        EXCEPTION WHEN OTHERS THEN
            PERFORM @extschema@._append_doubt();
        END;
        PERFORM @extschema@._fold_later(1);
        RETURN NULL;
    ELSIF TG_OP = 'UPDATE' OR @extschema@._has_condition() THEN
        BEGIN
            IF ARRAY(SELECT r FROM @extschema@._rating_in(NEW) AS r WHERE TG_OP <> 'DELETE')
                = ARRAY(SELECT r FROM @extschema@._rating_in(OLD) AS r WHERE TG_OP <> 'INSERT')
            THEN
                RETURN NULL;
            END IF;
        EXCEPTION WHEN OTHERS THEN  -- the condition fails on this row
            PERFORM @extschema@._append_doubt();
            RETURN NULL;
        END;
    END IF;

    FOREACH sign IN ARRAY CASE TG_OP WHEN 'INSERT' THEN '{1}' WHEN 'DELETE' THEN '{-1}' ELSE '{-1, 1}'::integer[] END LOOP
        INSERT INTO @extschema@._pending (key, n, total, low, high, changes)
        SELECT @extschema@._key(TG_RELID), sign, sign * rating::numeric, rating, rating,
            ARRAY[(item_id, sign, sign * rating::numeric)::@extschema@._change]
        FROM @extschema@._rating_in(CASE WHEN sign = 1 THEN NEW ELSE OLD END)
        RETURNING ctid INTO address;
        -- The row's place in its page counts the changes of all writers, with no counter for them to share.
        IF (address::text::point)[1]::integer % 48 = 1 THEN
            PERFORM @extschema@._fold_later(48);
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._track_row IS 'Appends the change of one row, and now and then asks for a fold.';

CREATE OR REPLACE FUNCTION @extschema@._track_truncate()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    emptied text := @extschema@._key(TG_RELID);
BEGIN
    IF NOT @extschema@._is_bound() THEN
        RETURN NULL;
    ELSIF NOT @extschema@._is_within(TG_RELID, @extschema@._source_table()) THEN
        RETURN NULL;  -- a partition keeps this trigger when it leaves the source
    END IF;
    -- A new file tells readers all. But one that this transaction made is emptied in place, and keeps its key.
    EXECUTE @extschema@._append_query($q$
        SELECT $1, item_id, -n, -total, NULL::double precision, NULL::double precision
        FROM (
            SELECT (unnest(changes)).* FROM @extschema@._pending WHERE writer = pg_current_xact_id() AND key = $1
            UNION ALL
            SELECT item_id, n, total FROM @extschema@._part_counts()
            WHERE part = (SELECT id FROM @extschema@._parts WHERE key = $1)
        ) AS counted
    $q$) USING emptied;
    IF current_setting('transaction_isolation') <> 'serializable' THEN
        PERFORM @extschema@._fold_later((
            SELECT count(*) FROM @extschema@._part_totals
            WHERE part = ANY(ARRAY(SELECT id FROM @extschema@._parts WHERE leaf = TG_RELID))
        ));
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._track_truncate IS 'Has the transaction fold away the totals of a table that it emptied.';
