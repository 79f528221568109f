-- A statement that writes many rows is counted whole, from its transition tables, at a tenth of the cost.
-- The triggers settle that among themselves, through numbers that the transaction notes:
--
--   open    how many statements with our statement triggers are under way, one inside another
--   rows    how many old and new rows those have written. The row trigger's WHEN counts them, and queues it only for
--           the first few. If it fires while they are still few, it sets this to NULL, and counts all rows from then on
--   owed    the rows that the row trigger has passed over, less those that statement triggers have counted
--
-- A statement that names a partition newer than the attach has no statement trigger. Alone, it is counted by row.
-- Inside a bulk statement it is missed, the books do not balance, and model.live turns false.

CREATE OR REPLACE FUNCTION @extschema@._few_rows()
RETURNS integer
LANGUAGE sql IMMUTABLE
RETURN 50;

COMMENT ON FUNCTION @extschema@._few_rows IS 'Up to so many rows cost less one by one than a statement does to plan.';

CREATE OR REPLACE FUNCTION @extschema@._track_opening()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    noted bigint := @extschema@._note('open', coalesce(@extschema@._noted('open'), 0) + 1);
BEGIN
    IF noted = 1 THEN
        noted := @extschema@._note('rows', 0);
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._track_opening IS 'Starts the count of a statement''s rows.';

CREATE OR REPLACE FUNCTION @extschema@._leaf_expression(named regclass)
RETURNS text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
-- So that the bounds are read back as they are.
SET DateStyle = ISO
SET extra_float_digits = 1
AS $$
BEGIN
    IF pg_relation_filenode(named) IS NOT NULL THEN
        RETURN named::oid;
    END IF;
    -- Transition tables do not say where a row went. To ask every partition for its bounds would lock them all.
    RETURN (
        SELECT format('(CASE %s END)', string_agg(
            format('WHEN %s THEN %s', coalesce(pg_get_partition_constraintdef(relation), 'true'), relation), ' '
        ))
        FROM (
            SELECT DISTINCT relation FROM pg_locks
            WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode = 'RowExclusiveLock'
            OFFSET 0
        ) AS written
        WHERE pg_relation_filenode(relation) IS NOT NULL AND @extschema@._is_within(relation, named)
    );
END
$$;

COMMENT ON FUNCTION @extschema@._leaf_expression IS 'SQL that finds the table in which a row written through another lies.';

CREATE OR REPLACE FUNCTION @extschema@._track_statement()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    n_rows bigint := @extschema@._noted('rows');
    noted bigint := @extschema@._note('open', nullif(@extschema@._noted('open') - 1, 0));
    is_last boolean := noted IS NULL;
    n_counted bigint := 0;
    changes text;
BEGIN
    IF is_last AND n_rows IS NOT NULL THEN
        noted := @extschema@._note('rows', NULL);
    END IF;
    IF (n_rows > @extschema@._few_rows() AND @extschema@._is_bound()) IS NOT true THEN
        RETURN NULL;
    END IF;

    -- A partition keeps this trigger when it leaves the source.
    IF @extschema@._is_within(TG_RELID, @extschema@._source_table()) THEN
        EXECUTE format('SELECT count(*) FROM %s', CASE TG_OP WHEN 'DELETE' THEN 'old_rows' ELSE 'new_rows' END) INTO n_counted;
        n_counted := n_counted * CASE TG_OP WHEN 'UPDATE' THEN 2 ELSE 1 END;
    END IF;
    IF n_counted > 0 THEN
        changes := @extschema@._rows_query(
            CASE WHEN TG_OP <> 'DELETE' THEN 'new_rows' END, CASE WHEN TG_OP <> 'INSERT' THEN 'old_rows' END,
            @extschema@._leaf_expression(TG_RELID)
        );
        -- Not SET clauses, which every small statement would pay for.
        DECLARE
            their_jit text := current_setting('jit');
            their_memory text := current_setting('work_mem');
        BEGIN
            PERFORM set_config('jit', 'off', true), set_config('work_mem', '64MB', true);
            EXECUTE @extschema@._append_query(changes);
            PERFORM set_config('jit', their_jit, true), set_config('work_mem', their_memory, true);
        EXCEPTION WHEN OTHERS THEN  -- the condition fails on some row
            PERFORM @extschema@._append_doubt();
        END;
        PERFORM @extschema@._fold_later(n_counted);
    END IF;

    noted := coalesce(@extschema@._noted('owed'), 0) - n_counted;
    PERFORM @extschema@._note('owed', CASE WHEN NOT is_last THEN noted END);
    -- The WHEN held back all but the first few, or one less if an update stepped over the mark.
    IF is_last AND noted + n_rows - @extschema@._few_rows() NOT IN (0, -1) THEN
        PERFORM @extschema@._append_doubt();
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._track_statement IS 'Appends the net change of a statement, if its rows were many.';
