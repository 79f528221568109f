-- Every write to the source changes the totals in its own transaction: in place if the rows are free, and
-- otherwise by appending to _pending. So no writer waits for another.
--
-- The transaction-local setting @counter@ counts writes in place, and is -1 once the transaction appends.

CREATE OR REPLACE FUNCTION @extschema@._append(
    n bigint, total numeric, low double precision, high double precision, changes @extschema@._change[]
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    is_first boolean := current_setting('@counter@', true) IS DISTINCT FROM '-1';
BEGIN
    -- A fold reads what other writers write, which would make SERIALIZABLE transactions conflict.
    INSERT INTO @extschema@._pending (n, total, low, high, changes, folds)
    VALUES (
        n, total, low, high, changes,
        (is_first OR cardinality(changes) > 1000) AND current_setting('transaction_isolation') <> 'serializable'
    );
    IF is_first THEN
        PERFORM set_config('@counter@', '-1', true);
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._append IS 'Leaves a change pending, and asks for one fold at commit.';

CREATE OR REPLACE FUNCTION @extschema@._record(
    item_id @item_id@, added double precision, removed double precision
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
DECLARE
    change @extschema@._change := (
        item_id, num_nonnulls(added) - num_nonnulls(removed), coalesce(added::numeric, 0) - coalesce(removed::numeric, 0)
    );
    in_place integer := coalesce(nullif(current_setting('@counter@', true), ''), '0');
    item_done boolean := change.item_id IS NULL;
    slot_writes bigint;
    item @extschema@._totals;
    held record;
BEGIN
    -- A long transaction would lock others out of the totals, and wade through its own old row versions.
    -- Above READ COMMITTED, an update could fail the transaction.
    IF in_place BETWEEN 0 AND 19 AND current_setting('transaction_isolation') = 'read committed' THEN
        in_place := set_config('@counter@', (in_place + 1)::text, true);

        SELECT t.ctid AS address, t AS item INTO held
        FROM @extschema@._totals AS t WHERE t.item_id = change.item_id FOR NO KEY UPDATE SKIP LOCKED;
        item := held.item;
        item.n := item.n + change.n;
        IF item.n > 0 THEN
            item.total := item.total + change.total;
            item := @extschema@._place(item);
            UPDATE @extschema@._totals
            SET n = item.n, total = item.total, mean = item.mean, bound = item.bound, n_bound = item.n_bound
            WHERE ctid = held.address;
            item_done := FOUND;
        END IF;

        UPDATE @extschema@._slots
        SET n = n + change.n, total = total + change.total, low = least(low, added), high = greatest(high, added),
            writes = writes + 1
        WHERE ctid = (
            SELECT ctid FROM @extschema@._slots WHERE slot > pg_backend_pid() % 13
            ORDER BY slot LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
        )
        RETURNING writes INTO slot_writes;

        -- Now and then append although nothing is left, so that a fold clears up after others.
        IF item_done AND slot_writes % 64 <> 0 THEN
            RETURN;
        END IF;
    END IF;

    PERFORM @extschema@._append(
        CASE WHEN slot_writes IS NULL THEN change.n ELSE 0 END,
        CASE WHEN slot_writes IS NULL THEN change.total ELSE 0 END,
        added, added,
        CASE WHEN item_done THEN '{}' ELSE ARRAY[change] END
    );
END
$$;

COMMENT ON FUNCTION @extschema@._record IS 'Counts one rating of an item as added, removed or replaced.';

CREATE OR REPLACE FUNCTION @extschema@._tally_query(added text, removed text)
RETURNS text
LANGUAGE sql STABLE
RETURN format(
    $$
    WITH by_rating AS (
        SELECT item_id, rating, sum(sign) AS n FROM (%s) AS signed GROUP BY item_id, rating
    ),
    by_item AS (
        SELECT item_id, sum(n)::bigint AS n, sum(n * rating::numeric) AS total,
            min(rating) FILTER (WHERE n > 0) AS low, max(rating) FILTER (WHERE n > 0) AS high
        FROM by_rating WHERE n <> 0 GROUP BY item_id
    )
    SELECT @extschema@._append(
        sum(n)::bigint, sum(total), min(low), max(high),
        coalesce(array_agg((item_id, n, total)::@extschema@._change) FILTER (WHERE item_id IS NOT NULL), '{}')
    )
    FROM by_item HAVING count(*) > 0
    $$,
    concat_ws(
        ' UNION ALL ',
        'SELECT r.*, 1 AS sign FROM ' || added || ' AS written, @extschema@._rating_of(written.*) AS r',
        'SELECT r.*, -1 AS sign FROM ' || removed || ' AS written, @extschema@._rating_of(written.*) AS r'
    )
);

COMMENT ON FUNCTION @extschema@._tally_query IS
'The statement that appends the net change of many rows. It is text so that it is planned for its size.';

CREATE OR REPLACE FUNCTION @extschema@._track()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET jit = off
SET work_mem = '64MB'
AS $$
DECLARE
    added @extschema@._rating[];
    removed @extschema@._rating[];
    rating @extschema@._rating;
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM @extschema@._track_truncate(TG_RELID, TG_WHEN);
        RETURN NULL;
    ELSIF TG_LEVEL = 'ROW' THEN
        IF TG_OP <> 'DELETE' THEN
            added := ARRAY(SELECT r FROM @extschema@._rating_of(NEW) AS r);
        END IF;
        IF TG_OP <> 'INSERT' THEN
            removed := ARRAY(SELECT r FROM @extschema@._rating_of(OLD) AS r);
        END IF;
    ELSE
        IF TG_OP <> 'DELETE' THEN
            added := ARRAY(SELECT r FROM new_rows, @extschema@._rating_of(new_rows.*) AS r LIMIT 9);
        END IF;
        IF TG_OP <> 'INSERT' THEN
            removed := ARRAY(SELECT r FROM old_rows, @extschema@._rating_of(old_rows.*) AS r LIMIT 9);
        END IF;
        IF cardinality(added) = 9 OR cardinality(removed) = 9 THEN
            EXECUTE @extschema@._tally_query(
                added => CASE WHEN TG_OP <> 'DELETE' THEN 'new_rows' END,
                removed => CASE WHEN TG_OP <> 'INSERT' THEN 'old_rows' END
            );
            RETURN NULL;
        END IF;
    END IF;

    IF added = removed THEN
        RETURN NULL;
    ELSIF cardinality(added) = 1 AND cardinality(removed) = 1 AND added[1].item_id = removed[1].item_id THEN
        PERFORM @extschema@._record(added[1].item_id, added[1].rating, removed[1].rating);
        RETURN NULL;
    END IF;
    FOREACH rating IN ARRAY coalesce(added, '{}') LOOP
        PERFORM @extschema@._record(rating.item_id, rating.rating, NULL);
    END LOOP;
    FOREACH rating IN ARRAY coalesce(removed, '{}') LOOP
        PERFORM @extschema@._record(rating.item_id, NULL, rating.rating);
    END LOOP;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._track IS 'The one function behind every trigger on the source.';

CREATE OR REPLACE FUNCTION @extschema@._track_truncate(truncated regclass, moment text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = on
AS $$
BEGIN
    IF moment = 'BEFORE' THEN
        -- A partition keeps this trigger when it leaves the source.
        IF (SELECT source FROM @extschema@._attachment) IN (SELECT pg_partition_ancestors(truncated)) THEN
            EXECUTE @extschema@._tally_query(added => NULL, removed => truncated::text);
        END IF;
    ELSIF current_setting('transaction_isolation') = 'read committed' THEN
        PERFORM @extschema@._recount();
        PERFORM @extschema@._settle(narrow => true);
    ELSE
        -- TRUNCATE also took the rows that this snapshot does not see, so the totals must go the same way.
        SET CONSTRAINTS @extschema@._fold_at_commit IMMEDIATE;
        TRUNCATE @extschema@._slots, @extschema@._pending, @extschema@._totals;
        SET CONSTRAINTS @extschema@._fold_at_commit DEFERRED;
        PERFORM @extschema@._seed();
    END IF;
END
$$;

COMMENT ON FUNCTION @extschema@._track_truncate IS
'Subtracts a partition before it is truncated, or empties the totals after the whole source is.';
