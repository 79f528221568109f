-- Writers take turns to fold. They do it as they commit, so that no open transaction holds the totals.

CREATE OR REPLACE FUNCTION @extschema@._try_to_fold(n_written bigint)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '1ms'
AS $$
BEGIN
    IF NOT @extschema@._is_bound() THEN
        RETURN;
    END IF;
    PERFORM @extschema@._hold_totals();
    -- The fixed share is what works off a backlog, and takes some tens of milliseconds at most.
    PERFORM @extschema@._fold(2000 + 4 * n_written);
    BEGIN
        PERFORM @extschema@._follow_renames();
    EXCEPTION WHEN OTHERS THEN  -- an event trigger may forbid it, and the fold must stand
        RAISE LOG 'baseline_pg tracks writes slowly until refresh(): %', SQLERRM;
    END;
EXCEPTION
    WHEN lock_not_available OR serialization_failure OR deadlock_detected OR program_limit_exceeded THEN
        RETURN;
    WHEN OTHERS THEN
        RAISE LOG 'baseline_pg could not fold, so lists will slow down: %', SQLERRM;
END
$$;

COMMENT ON FUNCTION @extschema@._try_to_fold IS 'Folds if it can. What it cannot stays pending, and still counts.';

CREATE OR REPLACE FUNCTION @extschema@._signal(depth integer)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    address tid;
BEGIN
    INSERT INTO @extschema@._fold_requests VALUES (depth) RETURNING ctid INTO address;
    DELETE FROM @extschema@._fold_requests WHERE ctid = address;
END
$$;

COMMENT ON FUNCTION @extschema@._signal IS 'Sets off _fold_at_commit, when its constraint is next checked.';

CREATE OR REPLACE FUNCTION @extschema@._fold_later(is_statement_over boolean DEFAULT FALSE)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    n_written bigint := @extschema@._noted('written');
BEGIN
    -- A fold reads what other writers write, which would make SERIALIZABLE transactions conflict.
    IF current_setting('transaction_isolation') = 'serializable' OR @extschema@._noted('will_fold') = 1
        OR n_written < @extschema@._noted('next_try') AND NOT is_statement_over
    THEN
        RETURN;
    END IF;
    IF @extschema@._is_replica() THEN  -- asked now, since an error that is caught ends the report
        PERFORM @extschema@._note('is_copying', 1) FROM pg_stat_progress_copy WHERE pid = pg_backend_pid();
    END IF;
    BEGIN
        PERFORM @extschema@._note('will_fold', 1), @extschema@._signal(NULL);
    EXCEPTION WHEN insufficient_privilege THEN
        -- From PostgreSQL 16, logical replication may not defer a trigger. It folds whenever it has grown by a fifth,
        -- but not amid its first copy, when a survey would find rows whose triggers have yet to fire.
        PERFORM @extschema@._note('next_try', 61 + n_written * 6 / 5);
        IF is_statement_over OR @extschema@._noted('is_copying') IS NULL THEN
            PERFORM @extschema@._try_to_fold(n_written);
        END IF;
    END;
END
$$;

COMMENT ON FUNCTION @extschema@._fold_later IS 'Has this transaction fold as it commits, in step with what it wrote.';

CREATE OR REPLACE FUNCTION @extschema@._fold_at_commit()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- SET CONSTRAINTS ALL IMMEDIATE sets this off too, long before the commit. To tell which it is, it signals again:
    -- at commit that signal waits until this call has returned, and otherwise it comes at once, one level deeper.
    IF @extschema@._noted('will_fold') IS NULL THEN
        RETURN NULL;
    ELSIF NEW.depth IS NULL THEN
        PERFORM @extschema@._signal(pg_trigger_depth());
    ELSIF pg_trigger_depth() > NEW.depth THEN
        SET CONSTRAINTS @extschema@.@trigger@_fold DEFERRED;
        PERFORM @extschema@._signal(NULL);
    -- A prepared transaction would hold the totals until it is finished, so it folds only if nobody else seems to.
    ELSIF coalesce(current_query(), '') !~* 'prepare[[:space:]]+transaction' OR EXISTS (
        SELECT FROM @extschema@._recorded() AS r, @extschema@._waiting(r.pending_from, r.pending_also)
        WHERE writer <> pg_current_xact_id() OFFSET 200
    ) THEN
        PERFORM @extschema@._try_to_fold(@extschema@._noted('written'));
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION @extschema@._fold_at_commit IS 'Folds, if the transaction is really ending.';

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = @extschema@._own('_fold_requests')) THEN
        CREATE CONSTRAINT TRIGGER @trigger@_fold AFTER INSERT ON @extschema@._fold_requests
        DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION @extschema@._fold_at_commit();
    END IF;
END
$$;
