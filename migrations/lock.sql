-- Runs before the revisions. It takes every lock that they and sql/ will need at once, or none: waiting for one while
-- holding another would deadlock with the application.
DO $$
DECLARE
    installed text := current_setting('baseline_pg.installed');
BEGIN
    IF installed = '' THEN
        RETURN;
    ELSIF installed < '0003' THEN
        PERFORM set_config(
            'baseline_pg.was_live', EXISTS (SELECT FROM pg_trigger WHERE tgname = '@trigger@_row')::text, true
        );
        SET CONSTRAINTS @extschema@._fold_at_commit IMMEDIATE;  -- the caller's own writes may have left one waiting
    END IF;
    PERFORM @extschema@._lock_out(
        with_writers => installed < '0003' OR NOT (@extschema@._about() -> 'has_source')::boolean
    );
END
$$;
