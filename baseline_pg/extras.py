"""Say which extra to install when a feature's libraries are absent."""

import sys
from importlib.util import find_spec

from baseline_pg.errors import Error

_LIBRARIES = {"personalize": ("scipy",), "plot": ("matplotlib",)}


def is_installed(extra: str) -> bool:
    return all(map(find_spec, _LIBRARIES[extra]))


def require(extra: str) -> None:
    if not is_installed(extra):
        needed = " and ".join(_LIBRARIES[extra])
        raise Error(
            f'This needs {needed}. In a clone of baseline_pg, run: {sys.executable} -m pip install ".[{extra}]"'
        )
