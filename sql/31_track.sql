-- A write to the source appends its change to _pending, in its own transaction. It shares no row with any other
-- writer, so it never waits for one. Readers add the pending changes to the totals.

CREATE OR REPLACE FUNCTION @extschema@._is_turn_to_fold(n_written bigint)
RETURNS boolean
LANGUAGE sql
-- The transaction counts its changes in a local setting. It folds when that count passes a mark that its id
-- puts between 1 and 23: so about one change in 23 leads to a fold, and no transaction folds twice for small ones.
-- A fold reads what other writers write, which would make SERIALIZABLE transactions conflict.
RETURN current_setting('transaction_isolation') <> 'serializable' AND (
    n_written > 1000
    OR int8range(0, n_written, '(]') @> set_config(
        '@counter@', (coalesce(nullif(current_setting('@counter@', TRUE), '')::bigint, 0) + n_written)::text, TRUE
    )::bigint - pg_current_xact_id()::text::bigint % 23
);

COMMENT ON FUNCTION @extschema@._is_turn_to_fold IS 'Counts changes, and says whether to fold at commit.';

CREATE OR REPLACE FUNCTION @extschema@._append_query(counts text)
RETURNS text
LANGUAGE sql IMMUTABLE
RETURN format(
    $$
    WITH by_rating AS (
        SELECT item_id, rating, sum(n) AS n FROM (%s) AS counts (item_id, rating, n) GROUP BY item_id, rating
    ),
    by_item AS (
        SELECT item_id, sum(n)::bigint AS n, sum(n * rating::numeric) AS total,
            min(rating) FILTER (WHERE n > 0) AS low, max(rating) FILTER (WHERE n > 0) AS high
        FROM by_rating WHERE n <> 0 GROUP BY item_id
    )
    INSERT INTO @extschema@._pending (n, total, low, high, changes, folds)
    SELECT sum(n), sum(total), min(low), max(high), array_agg((item_id, n, total)::@extschema@._change),
        @extschema@._is_turn_to_fold(sum(abs(n) + 1)::bigint)
    FROM by_item HAVING count(*) > 0
    $$,
    counts
);

COMMENT ON FUNCTION @extschema@._append_query IS
'The statement that appends a query''s rows of item, rating and signed count. As text, it is planned for its size.';

CREATE OR REPLACE FUNCTION @extschema@._tally_query(added text, removed text)
RETURNS text
LANGUAGE sql STABLE
RETURN @extschema@._append_query(concat_ws(
    ' UNION ALL ',
    'SELECT r.*, 1 FROM ' || added || ' AS written, ' || @extschema@._rating_call() || ' AS r',
    'SELECT r.*, -1 FROM ' || removed || ' AS written, ' || @extschema@._rating_call() || ' AS r'
));

COMMENT ON FUNCTION @extschema@._tally_query IS 'The statement that appends the net change of rows of the source.';

CREATE OR REPLACE FUNCTION @extschema@._track()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    unrenamed regclass := @extschema@._unrenamed();
    is_general boolean;
    added @extschema@._rating[];
    removed @extschema@._rating[];
    changed @extschema@._rating;
    sign integer;
    ordinal integer := 0;
BEGIN
    IF NOT @extschema@._is_bound() THEN
        RETURN NULL;  -- queries say so, and writes must go on
    ELSIF TG_OP = 'TRUNCATE' THEN
        PERFORM @extschema@._track_truncate(TG_RELID, TG_WHEN);
        RETURN NULL;
    ELSIF unrenamed IS NULL THEN
        is_general := true;
    ELSIF TG_LEVEL = 'ROW' THEN
        IF TG_OP <> 'DELETE' THEN
            added := ARRAY(SELECT r FROM @extschema@._rating_in(NEW) AS r);
        END IF;
        IF TG_OP <> 'INSERT' THEN
            removed := ARRAY(SELECT r FROM @extschema@._rating_in(OLD) AS r);
        END IF;
    ELSE
        IF TG_OP <> 'DELETE' THEN
            added := ARRAY(
                SELECT r.*::@extschema@._rating FROM new_rows, @extschema@._rating_in(new_rows.*) AS r LIMIT 9
            );
        END IF;
        IF TG_OP <> 'INSERT' THEN
            removed := ARRAY(
                SELECT r.*::@extschema@._rating FROM old_rows, @extschema@._rating_in(old_rows.*) AS r LIMIT 9
            );
        END IF;
        is_general := cardinality(added) = 9 OR cardinality(removed) = 9;
    END IF;

    -- Planning a statement is worth it for many rows, and unavoidable just after a rename.
    IF is_general THEN
        EXECUTE @extschema@._tally_query(
            CASE WHEN TG_OP = 'DELETE' THEN NULL WHEN TG_LEVEL = 'ROW' THEN '(SELECT ($1).*)' ELSE 'new_rows' END,
            CASE WHEN TG_OP = 'INSERT' THEN NULL WHEN TG_LEVEL = 'ROW' THEN '(SELECT ($2).*)' ELSE 'old_rows' END
        ) USING NEW, OLD;
        RETURN NULL;
    END IF;
    IF added = removed THEN
        RETURN NULL;
    END IF;
    FOREACH changed IN ARRAY coalesce(added || removed, '{}') LOOP
        ordinal := ordinal + 1;
        sign := CASE WHEN ordinal <= cardinality(added) THEN 1 ELSE -1 END;
        INSERT INTO @extschema@._pending (n, total, low, high, changes, folds)
        VALUES (
            sign, sign * changed.rating::numeric, changed.rating, changed.rating,
            ARRAY[(changed.item_id, sign, sign * changed.rating::numeric)::@extschema@._change],
            @extschema@._is_turn_to_fold(1)
        );
    END LOOP;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._track IS 'The one function behind every trigger on the source.';

CREATE OR REPLACE FUNCTION @extschema@._track_truncate(truncated regclass, moment text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF moment = 'BEFORE' THEN
        -- A partition keeps this trigger when it leaves the source.
        IF @extschema@._source_table() IN (SELECT pg_partition_ancestors(truncated)) THEN
            EXECUTE @extschema@._tally_query(added => NULL, removed => truncated::text);
        END IF;
        RETURN;
    END IF;

    IF current_setting('transaction_isolation') <> 'read committed' THEN
        -- TRUNCATE also took rows that this snapshot does not see, so their pending changes must go the same way.
        -- If they were folded since, the lock raises a serialization failure.
        PERFORM FROM @extschema@._control FOR NO KEY UPDATE;
        SET CONSTRAINTS @extschema@._fold_at_commit IMMEDIATE;
        TRUNCATE @extschema@._pending;
        SET CONSTRAINTS @extschema@._fold_at_commit DEFERRED;
    END IF;
    PERFORM @extschema@._recount();
    PERFORM @extschema@._settle(narrow => true);
EXCEPTION WHEN insufficient_privilege THEN
    -- The source has been closed to us, which must not fail the application.
    UPDATE @extschema@._control SET uncounted = true WHERE id = 1;
END
$$;

COMMENT ON FUNCTION @extschema@._track_truncate IS
'Subtracts a partition before it is truncated, or empties the totals after the whole source is.';
