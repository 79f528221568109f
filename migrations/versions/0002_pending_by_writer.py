"""Index pending changes by their transaction, so that an old snapshot elsewhere does not slow lists."""

from collections.abc import Callable

revision = "0002"
down_revision = "0001"

STEPS = """
DO $$
DECLARE
    patience text := current_setting('lock_timeout');
BEGIN
    -- Writers queue behind a lock request that waits, so wait briefly and often.
    -- Now and then wait past deadlock_timeout, which is what makes autovacuum give way.
    FOR attempt IN 1..120 LOOP
        PERFORM set_config('lock_timeout', CASE WHEN attempt % 20 = 0 THEN '1200ms' ELSE '100ms' END, true);
        BEGIN
            LOCK TABLE @extschema@._pending, @extschema@._control;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF attempt = 120 THEN
                RAISE EXCEPTION 'an open transaction has kept the recommender busy for a minute'
                    USING ERRCODE = 'lock_not_available', HINT = 'Upgrade when it has ended.';
            END IF;
            PERFORM pg_sleep(0.3);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', patience, true);

    IF to_regproc(format('%I._fold_at_commit', @schema_name@)) IS NOT NULL THEN
        -- The caller's own writes may have left a fold waiting for the commit.
        SET CONSTRAINTS @extschema@._fold_at_commit IMMEDIATE;
        SET CONSTRAINTS @extschema@._fold_at_commit DEFERRED;
    END IF;

    -- These views read the column that goes, and these functions change or go. sql/ defines what is needed.
    IF to_regclass(format('%I._state', @schema_name@)) IS NOT NULL THEN
        CREATE OR REPLACE VIEW @extschema@._state AS SELECT * FROM @extschema@._read_state();
        DROP FUNCTION @extschema@._read_user, @extschema@._user_of, @extschema@._mean_bias, @extschema@._candidates;
    END IF;
    CREATE OR REPLACE VIEW @extschema@._changes AS SELECT (NULL::@extschema@._change).*;
END
$$;

ALTER TABLE @extschema@._pending DROP written_at, ADD writer xid8 NOT NULL DEFAULT pg_current_xact_id();
CREATE INDEX _pending_by_writer ON @extschema@._pending (writer);

ALTER TABLE @extschema@._control ADD folded_below xid8, ADD server_start timestamptz;
COMMENT ON COLUMN @extschema@._control.folded_below IS 'Every change by an older transaction has been folded.';
COMMENT ON COLUMN @extschema@._control.server_start IS 'Tells which server''s transactions folded_below counts in.';
"""


def upgrade(run: Callable[[str], None]) -> None:
    run(STEPS)


def downgrade(run: Callable[[str], None]) -> None:
    """Nothing: the only way down is to uninstall."""
