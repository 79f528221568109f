"""${message}"""

from collections.abc import Callable

revision = ${repr(up_revision)}
down_revision = ${repr(down_revision)}


def upgrade(run: Callable[[str], None]) -> None:
    """Pass SQL to `run`. A revision that only marks a change to sql/ passes none."""


def downgrade(run: Callable[[str], None]) -> None:
    """Nothing: the only way down is to uninstall."""
