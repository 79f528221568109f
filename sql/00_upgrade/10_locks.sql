-- How we take a lock that the application may hold or want. An upgrade runs this file before it locks anything.
--
-- PostgreSQL breaks a deadlock by ending whoever has just waited for deadlock_timeout, and that may be the
-- application. So we never wait that long: we let go of all that the attempt has taken, and try again.

CREATE OR REPLACE FUNCTION @extschema@._is_holding_others_up(how_long interval)
RETURNS boolean
LANGUAGE sql
RETURN EXISTS (
    SELECT FROM pg_locks
    WHERE CASE
        WHEN locktype <> 'advisory' AND waitstart < clock_timestamp() - how_long
            THEN pg_backend_pid() = any(pg_blocking_pids(pid))
    END
);

COMMENT ON FUNCTION @extschema@._is_holding_others_up IS 'Whether someone has waited so long for this transaction.';

CREATE OR REPLACE FUNCTION @extschema@._interrupt_autovacuum(tables regclass[])
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '1500ms'
AS $$
DECLARE
    vacuumed regclass;
BEGIN
    FOR vacuumed IN
        SELECT relation FROM pg_locks WHERE mode = 'ShareUpdateExclusiveLock' AND granted AND relation = ANY(tables)
    LOOP
        BEGIN
            EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', vacuumed);
            RAISE lock_not_available;  -- to let go again
        EXCEPTION WHEN lock_not_available OR deadlock_detected OR insufficient_privilege THEN
            NULL;
        END;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@._interrupt_autovacuum IS
'Autovacuum gives way only to a long wait. This waits for a lock that no reader or writer queues behind.';

CREATE OR REPLACE FUNCTION @extschema@._patiently(
    statements text[], patience interval DEFAULT NULL, altered regclass[] DEFAULT '{}'
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET client_min_messages = warning
AS $$
DECLARE
    their_timeout text := current_setting('lock_timeout');
    give_up_at timestamptz := clock_timestamp() + coalesce(nullif(their_timeout::interval, '0'), patience);
    longest interval := current_setting('deadlock_timeout')::interval / 2;
    allowed interval;
    deadline timestamptz;
    statement text;
BEGIN
    FOR attempt IN 1..2147483647 LOOP
        -- Others queue behind a request that waits, so the waits start short.
        allowed := least(attempt * interval '10 ms', longest);
        deadline := clock_timestamp() + allowed;
        BEGIN
            FOREACH statement IN ARRAY statements LOOP
                PERFORM set_config(
                    'lock_timeout',
                        greatest(round(1000 * extract(epoch FROM deadline - clock_timestamp())), 1)::text, true
                );
                EXECUTE statement;
            END LOOP;
            PERFORM set_config('lock_timeout', their_timeout, true);
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            EXIT WHEN clock_timestamp() > give_up_at OR attempt > 2 AND @extschema@._is_holding_others_up(longest / 2);
        END;
        PERFORM pg_sleep_for(least(2 * allowed, longest / 2));
        IF attempt % 20 = 0 THEN
            PERFORM @extschema@._interrupt_autovacuum(altered);
        END IF;
    END LOOP;
    RAISE EXCEPTION 'the recommender gave way to an open transaction that holds a lock it needs'
        USING ERRCODE = 'lock_not_available', HINT = 'Try again when that has ended.';
END
$$;

COMMENT ON FUNCTION @extschema@._patiently IS
'Runs statements once all their locks can be had quickly. It gives up after lock_timeout or, with none, its patience.';

CREATE OR REPLACE FUNCTION @extschema@._lock_out(with_writers boolean)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
DECLARE
    home oid := quote_ident(@schema_name@)::regnamespace;
    ours regclass[] := ARRAY(
        SELECT objid FROM @extschema@._contents JOIN pg_class ON oid = objid
        WHERE ours AND (type = 'view' OR type = 'table' AND with_writers)
        ORDER BY type = 'table', starts_with(relname, '_'), relname <> '_state', relname  -- as queries take them
    );
    -- Users' views over our functions, which an upgrade may have to define again.
    theirs regclass[] := ARRAY(
        SELECT DISTINCT view.oid FROM pg_proc AS f
        JOIN pg_depend AS d ON (d.classid, d.refclassid, d.refobjid) = ('pg_rewrite'::regclass, f.tableoid, f.oid)
        JOIN pg_rewrite AS rule ON rule.oid = d.objid
        JOIN pg_class AS view ON view.oid = rule.ev_class AND relkind = 'v' AND relpersistence <> 't'
        WHERE pronamespace = home AND view.oid <> ALL(ours)
            AND pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'USAGE')
    );
    trackers regproc[] := ARRAY(
        SELECT oid FROM pg_proc
        WHERE pronamespace = home AND starts_with(proname, '_track') AND prorettype = 'trigger'::regtype
            AND with_writers
    );
BEGIN
    -- LOCK TABLE on a view would also lock the source, and needs a right to it that we may not have.
    -- Neither may we drop its triggers, but only triggers can depend on their functions.
    PERFORM @extschema@._patiently(
        ARRAY(
            SELECT statement FROM (
                SELECT format('ALTER TABLE %s OWNER TO %s', relation, relowner::regrole), relkind = 'r', place
                FROM unnest(theirs || ours) WITH ORDINALITY AS listed (relation, place) JOIN pg_class ON oid = relation
                UNION ALL
                SELECT format('DROP FUNCTION %s CASCADE', tracker), true, 0 FROM unnest(trackers) AS tracker
            ) AS steps (statement, is_written, place)
            ORDER BY is_written, place
        ),
        '1 minute', ours || ARRAY(SELECT tgrelid::regclass FROM pg_trigger WHERE tgfoid = ANY(trackers))
    );
END
$$;

COMMENT ON FUNCTION @extschema@._lock_out IS
'Keeps queries waiting until this transaction ends and, if asked, writers too, whose triggers it then drops.';
