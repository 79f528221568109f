"""Find this machine's PostgreSQL programs, and run them as a user whom they accept."""

import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from baseline_pg.errors import ServerError

OLDEST = 14
_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "usr/local/pgsql/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)
_HOW_TO_GET = (
    "Install it with `apt install postgresql`, `dnf install postgresql-server`, `brew install postgresql@18` "
    "or `conda install -c conda-forge postgresql`, name its folder in BASELINE_PG_BINDIR, "
    "or reach another server through DATABASE_URL."
)


def data_directory() -> Path:
    """Return where this user's files go. Root's cannot go in its home, which the server could not enter."""
    return Path("/var/lib/baseline-pg") if os.geteuid() == 0 else platformdirs.user_data_path("baseline-pg")


def server_account() -> pwd.struct_passwd | None:
    """Return the account to run as in place of root, whom PostgreSQL refuses; None for everyone else."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def hand_over(path: Path) -> None:
    """Give a folder that we made to the account that runs the server."""
    if account := server_account():
        os.chown(path, account.pw_uid, account.pw_gid)


def as_server() -> dict[str, Any]:
    """Return the arguments that make `subprocess` run a child as that account."""
    account = server_account()
    identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if account else {}
    # The PG* variables describe some other server.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    return {"cwd": "/", "env": environment | {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL, **identity}


@dataclass(frozen=True)
class Binaries:
    """One installation of PostgreSQL."""

    folder: Path
    major: int

    def run(self, program: str, *arguments: str | Path) -> None:
        done = subprocess.run([self.folder / program, *arguments], capture_output=True, text=True, **as_server())
        if done.returncode:
            raise ServerError(f"{program} failed: {done.stderr.strip()}")

    def initdb(self, data: Path) -> None:
        self.run("initdb", "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C")


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("BASELINE_PG_BINDIR"):
        yield Path(chosen).absolute()
        return
    if on_path := shutil.which("initdb"):
        yield Path(on_path).resolve().parent
    yield Path(sys.prefix, "bin")
    yield data_directory() / "postgresql" / "bin"
    for pattern in _USUAL_PLACES:
        yield from sorted(Path("/").glob(pattern), reverse=True)


def find(major: int | None = None) -> Binaries:
    """Return the first usable installation, or the first of that major version."""
    passed_over = []
    for folder in _folders():
        if not (folder / "postgres").is_file():
            continue
        try:
            answer = subprocess.run([folder / "postgres", "-V"], capture_output=True, text=True, **as_server())
        except PermissionError:
            passed_over.append(f"{folder} is closed to the account that would run it")
            continue
        version = re.search(r"\d+", answer.stdout)
        found = int(version[0]) if version else 0
        if found >= OLDEST and major in (None, found):
            return Binaries(folder, found)
        passed_over.append(f"{folder} has version {found}" if found else f"{folder}/postgres does not run")
    detail = f" ({'; '.join(passed_over)})" if passed_over else ""
    raise ServerError(f"PostgreSQL {major or f'{OLDEST} or later'} was not found{detail}. {_HOW_TO_GET}")
