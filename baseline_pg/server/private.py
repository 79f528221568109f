"""The private server: a PostgreSQL of the user's own, for when no other is named."""

import fcntl
import logging
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from psycopg import pq
from psycopg.conninfo import make_conninfo

from baseline_pg.errors import ServerError
from baseline_pg.server import binaries

_log = logging.getLogger("baseline_pg")
_PATIENCE = 120  # seconds; recovery after a crash can take a while
_SETTINGS = {
    "listen_addresses": "",
    "port": "5432",
    "unix_socket_permissions": "0700",
    "shared_buffers": "256MB",
    "maintenance_work_mem": "128MB",
    "max_wal_size": "4GB",
}


class PrivateServer:
    """A server with its files in one folder.

    Whoever starts it takes a file lock and passes that on to it. So the lock is free exactly when nobody is
    starting it and none of its processes lives, which a process id left by `kill -9` cannot tell.
    """

    def __init__(self, home: Path | None = None, settings: dict[str, str] | None = None) -> None:
        self._settings = _SETTINGS | (settings or {})
        self.home = (home or Path(os.environ.get("BASELINE_PG_HOME") or binaries.data_directory())).absolute()
        self._data = self.home / "data"
        self._pid_file = self._data / "postmaster.pid"
        self._log_file = self.home / "server.log"

    def start(self) -> str:
        """Start the server unless it runs, and return its connection string."""
        launched = False
        try:
            for _ in self._polls("did not start"):
                if self._ping() == pq.Ping.OK:
                    break
                with self._lock() as lock:
                    if lock is not None and self._ping() == pq.Ping.NO_RESPONSE:
                        if launched:
                            raise ServerError(f"The private server stopped at once: {self._last_words()}")
                        self._launch(lock)
                        launched = True
        except OSError as error:
            raise ServerError(f"The private server cannot use {self.home}: {error}") from error
        if launched:
            _log.info("Started the private server in %s. `baseline-pg server stop` stops it.", self.home)
        return self._conninfo()

    def stop(self) -> bool:
        """Stop the server, and return whether it was running."""
        if self._ping() == pq.Ping.NO_RESPONSE:
            return False
        pid, _, _, _, sockets, *_ = self._pid_lines()
        os.kill(int(pid), signal.SIGINT)
        for _ in self._polls("did not stop"):
            with self._lock() as lock:
                if lock is not None:
                    break
        if sockets != str(self._data):
            with suppress(OSError):
                Path(sockets).rmdir()
        return True

    def _polls(self, failure: str) -> Iterator[None]:
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            yield
            time.sleep(0.02)
        raise ServerError(f"The private server {failure} in {_PATIENCE} s. See {self._log_file}.")

    @contextmanager
    def _lock(self) -> Iterator[int | None]:
        self.home.mkdir(parents=True, exist_ok=True)
        lock = os.open(self.home / "server.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        try:
            held = None
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held = lock
            yield held
        finally:
            os.close(lock)

    def _pid_lines(self) -> list[str]:
        try:
            return os.fsdecode(self._pid_file.read_bytes()).split("\n")
        except FileNotFoundError:
            return []

    def _conninfo(self) -> str:
        _, _, _, port, sockets, *_ = self._pid_lines() + [""] * 5
        if not sockets:
            return ""
        return make_conninfo(host=sockets, port=port, user="postgres", dbname="postgres")

    def _ping(self) -> int:
        conninfo = self._conninfo()
        return pq.PGconn.ping(conninfo.encode()) if conninfo else pq.Ping.NO_RESPONSE

    def _last_words(self) -> str:
        return " ".join(self._log_file.read_text(errors="replace").splitlines()[-3:])

    def _launch(self, lock: int) -> None:
        account = binaries.server_account()
        if account and subprocess.run(["test", "-x", self.home], **binaries.as_server()).returncode:
            raise ServerError(
                f"PostgreSQL refuses to run as root, and the user {account.pw_name} cannot enter {self.home}. "
                "Set BASELINE_PG_HOME to a folder that it can reach, such as /var/lib/baseline-pg."
            )
        programs = self._binaries_for_data() if self._data.exists() else self._create()

        # A socket's path has a short limit, and in a list of hosts a comma divides.
        sockets = self._data
        if len(os.fsencode(sockets)) > 85 or "," in str(sockets):
            sockets = Path(tempfile.mkdtemp(prefix="baseline-pg-", dir="/tmp"))
            binaries.hand_over(sockets)
        self._pid_file.unlink(missing_ok=True)
        (sockets / ".s.PGSQL.5432.lock").unlink(missing_ok=True)

        command: list[str | Path] = [programs.folder / "postgres", "-D", self._data, "-k", sockets]
        command += [f"--{name}={value}" for name, value in self._settings.items()]
        log = os.open(self._log_file, os.O_CREAT | os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW, 0o600)
        try:
            # The shell puts the server in the background and exits, so that it is no child of this process.
            subprocess.run(
                ["/bin/sh", "-c", '"$@" &', "sh", *command],
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,
                **binaries.as_server(),
            )
        finally:
            os.close(log)

    def _create(self) -> binaries.Binaries:
        programs = binaries.find()
        # Made under another name, so that an interrupted initdb leaves nothing that looks like data.
        unfinished = Path(tempfile.mkdtemp(prefix="new-", dir=self.home))
        try:
            binaries.hand_over(unfinished)
            programs.initdb(unfinished)
            unfinished.rename(self._data)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
        return programs

    def _binaries_for_data(self) -> binaries.Binaries:
        major = int(float((self._data / "PG_VERSION").read_text()))
        try:
            return binaries.find(major)
        except ServerError as error:
            raise ServerError(
                f"The data in {self._data} is from PostgreSQL {major}, and no other major version can open "
                f"it. Convert it with pg_upgrade, or set BASELINE_PG_HOME to a new folder to start afresh. "
                f"{error}"
            ) from error
