"""Each file in installs/ is a dump of a recommender in use, made by the version in its name and never edited.

To add this version's: BASELINE_PG_STORE_INSTALL=1 ./run test -k stored_install, on the oldest PostgreSQL.
"""

import gzip
import os
import shutil

import pytest
from cluster import dump, psql
from conftest import ROOT, runner
from shop import FILL, attach_reviews, create_reviews

from baseline_pg import Recommender, script

INSTALLS = ROOT / "tests" / "installs"
STORED = sorted(path.name for path in INSTALLS.glob("*.sql.gz"))
NEXT_REVISION = """
revision, down_revision = "9000", "{}"

def upgrade(run):
    run("ALTER TABLE @extschema@._settings ADD added_later integer;")
"""


def set_up(rec):
    """Give a database everything that an upgrade must keep, but for what is learned."""
    rec.connection.execute(create_reviews() + FILL * 3)
    rec.install("bigint", "bigint")
    rec.rate(1, 1, 4)
    rec.connection.execute("INSERT INTO baseline.items VALUES (1, 'One', '{\"new\": true}')")
    attach_reviews(rec)
    rec.configure(scale_min=1, scale_max=5, rank_damping=3)
    rec.grant_access("reader")
    rec.connection.execute("""
        ALTER TABLE reviews RENAME stars TO score;
        CREATE VIEW best AS SELECT user_id, item_id, rank FROM baseline.recommend_all(3);
        CREATE VIEW baseline.harsh AS SELECT user_id, round(user_bias::numeric, 9) FROM baseline.user_bias;
        GRANT SELECT ON baseline.harsh TO PUBLIC""")
    rec.refresh()


def test_this_version_has_a_stored_install(new_database):
    path = INSTALLS / f"{script.version()}.sql.gz"
    if os.environ.get("BASELINE_PG_STORE_INSTALL"):
        with Recommender.connect(dsn := new_database()) as rec:
            set_up(rec)
            rec.fit("least_squares", 2, 3)
            rec.personalize()
        lines = [line for line in dump(dsn) if not line.startswith("GRANT ALL ON SCHEMA public")]
        path.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))
    assert path.exists()


@pytest.fixture(params=["this version", "the next"])
def installer(request, monkeypatch, tmp_path):
    """With one more revision, even the newest stored install goes through all of an upgrade."""
    if request.param == "the next":
        for folder in ("sql", "migrations"):
            shutil.copytree(ROOT / folder, tmp_path / folder)
        (tmp_path / "migrations" / "versions" / "9000_next.py").write_text(NEXT_REVISION.format(script.version()))
        monkeypatch.setattr(script, "ROOT", tmp_path)
        monkeypatch.setattr(script, "version", lambda: "9000")


def stored_install(name):
    return gzip.decompress((INSTALLS / name).read_bytes()).decode()


def definitions(dsn, scratch):
    """Return the lines of a schema after a restore, which respells some expressions."""
    psql(scratch, "\n".join(line for line in dump(dsn, "--schema-only") if "ON SCHEMA public" not in line))
    return sorted(dump(scratch, "--schema-only"))


@pytest.mark.parametrize("stored", STORED)
def test_upgrade_keeps_everything_and_equals_a_fresh_install(new_database, installer, stored):
    """If this fails after a change to sql/, that change needs a revision."""
    old, fresh = new_database(), new_database()
    psql(old, stored_install(stored))
    kept = [
        "SELECT * FROM best ORDER BY user_id, rank",
        "SELECT * FROM baseline.harsh ORDER BY 1",
        "SELECT user_id, item_id, rating FROM baseline.ratings",
        "SELECT item_id, title, attributes FROM baseline.items",
        "SELECT method, item_penalty, scale_min, rank_damping, source, live, personalized_at FROM baseline.model",
    ]
    with Recommender.connect(old) as rec, Recommender.connect(fresh) as new:
        before = list(map(runner(rec.connection), kept))
        rec.install()
        assert list(map(runner(rec.connection), kept)) == before
        set_up(new)
        for each in (rec, new):  # what is generated for a source remembers its former names
            each.attach("reviews", "customer_id", "product_id", "score", "deleted_at IS NULL")
        assert definitions(old, new_database()) == definitions(fresh, new_database())

        rec.connection.execute("UPDATE reviews SET score = 1 WHERE id < 50")
        assert rec.verify() == []
    with Recommender.connect(old.replace("owner@", "reader@")) as reader:
        assert len(reader.recommend(1, n=2)) == len(reader.item_bias()[:2]) == 2


def test_upgrade_leaves_the_applications_writes_alone(new_database, installer):
    dsn = new_database()
    psql(dsn, stored_install(max(STORED)))
    with Recommender.connect(dsn) as rec, Recommender.connect(dsn) as app, rec.connection.transaction():
        rec.install()
        app.connection.execute("SET lock_timeout = '2s'")
        for _ in range(15):
            app.connection.execute("INSERT INTO reviews (customer_id, product_id, score) VALUES (1, 1, 1)")
        assert (rec.global_mean().n_ratings, rec.verify()) == (1215, [])


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize(
    ("before", "left"), [("DELETE FROM reviews WHERE id > 100", 100), ("DROP TABLE reviews CASCADE", 1)]
)
def test_upgrade_in_the_transaction_of_another_migration(new_database, stored, before, left):
    psql(dsn := new_database(), stored_install(stored))
    with Recommender.connect(dsn) as rec:
        with rec.connection.transaction():
            rec.connection.execute(before)
            rec.install()
        assert (rec.global_mean().n_ratings, rec.verify()) == (left, [])
