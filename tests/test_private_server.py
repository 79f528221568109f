import os
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cluster import kill
from conftest import GIBI, as_json, command

from baseline_pg import Recommender
from baseline_pg.server import binaries
from baseline_pg.server.private import PrivateServer


@pytest.fixture
def home(request, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as parent:
        binaries.hand_over(Path(parent))
        path = Path(parent, getattr(request, "param", "my home's data"))
        monkeypatch.setenv("BASELINE_PG_HOME", str(path))
        yield path
        PrivateServer(path).stop()


@pytest.mark.parametrize("home", ["with a space", "a, " + "long " * 30 + "path"], indirect=True)
def test_starts_and_installs_itself_and_keeps_its_data(home):
    said = command("load", GIBI).stderr
    assert "Started the private server" in said
    assert "Installed" in said
    with Recommender.connect() as rec:
        assert stat.S_IMODE(Path(rec.connection.info.host).stat().st_mode) == 0o700
        assert rec.connection.execute("SHOW listen_addresses").fetchone() == ("",)
    assert "Stopped" in command("server", "stop").stderr
    assert "not running" in command("server", "stop").stderr
    assert as_json(command, "recommend", "Okan")[0]["title"] == "Nu Model"


def test_several_first_commands_at_once(home):
    with ThreadPoolExecutor(3) as pool:
        said = "".join(done.stderr for done in pool.map(lambda _: command("load", GIBI), range(3)))
    assert said.count("Started") == 1
    assert as_json(command, "status")[0]["n_ratings"] == 26


@pytest.mark.parametrize("whole_family", [False, True])
def test_survives_kill_9(home, whole_family):
    with Recommender.connect() as rec:
        rec.load(GIBI)
        family = [pid for (pid,) in rec.connection.execute("SELECT pid FROM pg_stat_activity")]
    pid_file = home / "data" / "postmaster.pid"
    kill([int(pid_file.read_text().split()[0]), *(family if whole_family else [])])
    assert as_json(command, "status")[0]["n_ratings"] == 26


def test_first_install_chooses_the_id_types(home):
    command("install", "--user-id-type", "bigint")
    command("load", "-", stdin="user,item,rating\n1,a,2\n")
    assert as_json(command, "biases", "users")[0]["user_id"] == 1


def test_data_of_another_major_version_is_explained_and_left_alone(home):
    (home / "data").mkdir(parents=True)
    (home / "data" / "PG_VERSION").write_text("99\n")
    assert "is from PostgreSQL 99" in command("status", fails=True).stderr
    assert [path.name for path in (home / "data").iterdir()] == ["PG_VERSION"]


def test_absent_postgresql_says_how_to_get_it(home):
    assert "apt install postgresql" in command("status", env={"BASELINE_PG_BINDIR": str(home)}, fails=True).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root hands the server to another account")
def test_root_is_told_of_a_closed_folder_and_it_stays_closed(tmp_path):
    tmp_path.chmod(0o700)
    assert "cannot enter" in command("status", env={"BASELINE_PG_HOME": str(tmp_path / "x")}, fails=True).stderr
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700
