"""Index pending changes by their transaction, so that an old snapshot elsewhere does not slow lists."""

from collections.abc import Callable

revision = "0002"
down_revision = "0001"

STEPS = """
DO $$
BEGIN
    IF to_regclass(format('%I._state', @schema_name@)) IS NOT NULL THEN
        -- These read the column that goes. sql/ defines them again.
        CREATE OR REPLACE VIEW @extschema@._state AS SELECT * FROM @extschema@._read_state();
        CREATE OR REPLACE VIEW @extschema@._changes AS SELECT (NULL::@extschema@._change).*;
        SET CONSTRAINTS @extschema@._fold_at_commit IMMEDIATE;
        SET CONSTRAINTS @extschema@._fold_at_commit DEFERRED;
    END IF;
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
