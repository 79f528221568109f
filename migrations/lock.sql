-- Runs before the revisions. It takes every lock that they and sql/ will need at once, or none: waiting for one while
-- holding another would deadlock with the application.
DO $$
DECLARE
    installed text := current_setting('baseline_pg.installed');
    owner text := current_setting('role');
    ours record;
BEGIN
    IF installed = '' THEN
        RETURN;
    ELSIF installed < '0003' THEN
        PERFORM set_config(
            'baseline_pg.was_live', EXISTS (SELECT FROM pg_trigger WHERE tgname = '@trigger@_row')::text, true
        );
        SET CONSTRAINTS @extschema@._fold_at_commit IMMEDIATE;  -- the caller's own writes may have left one waiting
    END IF;
    PERFORM set_config('role', current_setting('baseline_pg.installer'), true);  -- who may own more views
    PERFORM @extschema@._lock_out(
        with_writers => installed < '0003' OR NOT (@extschema@._about() -> 'has_source')::boolean
    );
    PERFORM set_config('role', owner, true);

    -- So that a revision may drop any column. Users' views may rest on ours, so those are emptied rather than dropped.
    FOR ours IN
        SELECT identity, string_agg(format('NULL::%s AS %I', atttypid::regtype, attname), ', ' ORDER BY attnum) AS nulls
        FROM @extschema@._outdated() JOIN pg_attribute ON attrelid = objid
        WHERE kind = 'view' AND name <> '_contents' GROUP BY identity
    LOOP
        EXECUTE format('CREATE OR REPLACE VIEW %s AS SELECT %s', ours.identity, ours.nulls);
    END LOOP;
END
$$;
