"""${message}"""

from collections.abc import Callable

revision = ${repr(up_revision)}
down_revision = ${repr(down_revision)}


def upgrade(run: Callable[[str], None]) -> None:
    """Pass SQL to `run`. Revisions are for tables and data: sql/ is applied after them."""


def downgrade(run: Callable[[str], None]) -> None:
    """Nothing: the only way down is to uninstall."""
