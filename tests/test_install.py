import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import dump, psql
from conftest import GIBI, ROOT, command, runner

from baseline_pg import InputError, Recommender, SchemaError
from baseline_pg.install import script


def alembic(dsn, *words):
    words = [sys.executable, "-m", "alembic", "-x", f"dsn={dsn}", *words]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_alembic_installs_the_same_and_downgrades_to_nothing(new_database, dsn):
    other = new_database()
    before = dump(other)
    assert alembic(other, "current") == ""
    alembic(other, "downgrade", "base")
    assert dump(other) == before
    alembic(other, "upgrade", "head")
    alembic(other, "upgrade", "head")
    assert dump(other, "--schema-only") == dump(dsn, "--schema-only")
    assert script.version() in alembic(other, "current")
    alembic(other, "downgrade", "base")
    assert dump(other) == before


def test_printed_script_installs_the_same_through_psql(new_database, dsn):
    other = new_database()
    psql(other, command("sql").stdout * 2)
    assert dump(other, "--schema-only") == dump(dsn, "--schema-only")


def test_installing_again_changes_nothing(gibi, dsn):
    before = dump(dsn)
    gibi.install()
    assert dump(dsn) == before


def test_installing_many_times_at_once_is_harmless(new_database):
    dsn = new_database()

    def install(_):
        with Recommender.connect(dsn) as rec:
            rec.install()
            return rec.model().version

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(install, range(4))) == {script.version()}


@pytest.mark.parametrize(
    "schema", ["Films", "select", "a b.c", 'it\'s "$$" 100% \\ :x @item_id@', "öneri 🎬", "public"]
)
def test_any_schema_name_works_beside_another_recommender(gibi, dsn, schema):
    before = dump(dsn, "--no-acl")
    with Recommender.connect(dsn, schema) as rec:
        rec.install()
        rec.load([("a", "x", 1), ("b", "y", 3)])
        rec.grant_access("reader")
        rec.connection.execute("CREATE SCHEMA app; CREATE TABLE app.t AS SELECT 'a' u, 'z' i, 5 r")
        rec.attach("app.t", "u", "i", "r", "r > 0")
        assert rec.predict("a", "z") == 5
        rec.detach()
        assert [row.item_id for row in rec.recommend("a")] == ["y"]
        rec.uninstall(drop_ratings=True)
        rec.connection.execute("DROP SCHEMA app CASCADE")
    assert dump(dsn, "--no-acl") == before


@pytest.mark.parametrize("schema", ["", "x" * 64, "pg_x"])
def test_impossible_schema_name_is_refused(dsn, schema):
    with pytest.raises(InputError, match="cannot name a schema"):
        Recommender.connect(dsn, schema)


def test_id_types_are_kept_and_cannot_change(new_database):
    item = uuid.uuid4()
    with Recommender.connect(new_database()) as rec:
        rec.install(user_id_type="bigint", item_id_type="uuid")
        rec.install()
        rec.rate("007", str(item), 4)
        assert [(row.user_id, row.item_id) for row in rec.recommend(8, among=[item])] == [(8, item)]
        assert rec.recommend(7) == []
        with pytest.raises(InputError, match="bigint"):
            rec.recommend("Okan")
        with pytest.raises(SchemaError, match="has bigint user ids"):
            rec.install(user_id_type="text")


def test_schema_with_other_objects_is_refused(sql, dsn):
    sql("CREATE SCHEMA shop; CREATE TABLE shop.ratings (stars int)")
    with Recommender.connect(dsn, "shop") as rec, pytest.raises(SchemaError, match=r"table shop\.ratings"):
        rec.install()


def test_only_install_and_attach_create_a_schema(cli, sql):
    assert "baseline-pg install" in cli("load", GIBI, "--schema", "typo", fails=True).stderr
    assert sql("SELECT to_regnamespace('typo')") == [(None,)]


def test_uninstall_asks_before_it_drops_ratings(gibi, cli, sql):
    with pytest.raises(SchemaError, match="26 ratings"):
        gibi.uninstall()
    assert "26 ratings" in cli("uninstall", fails=True).stderr
    cli("uninstall", stdin="n\n", fails=True)
    assert gibi.global_mean().n_ratings == 26
    cli("uninstall", stdin="y\n")
    assert sql("SELECT to_regnamespace('baseline')") == [(None,)]


@pytest.mark.parametrize(
    "theirs",
    [
        "CREATE VIEW mine AS SELECT * FROM baseline.item_bias",
        "CREATE VIEW baseline.mine AS SELECT * FROM baseline.recommend('a')",
        "CREATE TABLE mine (item_id text REFERENCES baseline.items)",
        "CREATE INDEX mine ON baseline.ratings (rated_at)",
        "CREATE TRIGGER mine BEFORE UPDATE ON baseline.items "
        "FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    ],
)
def test_uninstall_stops_at_a_users_dependent_object(gibi, sql, dsn, theirs):
    sql(theirs)
    before = dump(dsn)
    with pytest.raises(SchemaError, match=r"^[^;]*mine[^;]*$"):
        gibi.uninstall(drop_ratings=True)
    assert dump(dsn) == before


def test_uninstall_leaves_users_objects_in_the_schema(rec, sql):
    sql("CREATE TABLE baseline._notes AS SELECT 1; CREATE FUNCTION baseline.recommend() RETURNS int RETURN 2")
    rec.uninstall()
    assert sql("SELECT *, baseline.recommend() FROM baseline._notes") == [(1, 2)]
    assert sql("SELECT count(*) FROM pg_depend WHERE refobjid = 'baseline'::regnamespace") == [(2,)]


def test_install_write_and_uninstall_fit_in_one_transaction(connect):
    connection = connect(autocommit=False)
    connection.execute("SET search_path = public")
    rec = Recommender(connection, "brief")
    rec.install()
    rec.load(GIBI)
    assert runner(connection)("SHOW search_path") == [("public",)]
    rec.uninstall(drop_ratings=True)
    connection.commit()
    assert runner(connection)("SELECT to_regnamespace('brief')") == [(None,)]


@pytest.mark.parametrize(("version", "remedy"), [("0000", "baseline-pg install"), ("9999", "Upgrade the baseline-pg")])
def test_schema_of_another_version_says_what_to_do(sql, dsn, version, remedy):
    [(definition,)] = sql("SELECT pg_get_functiondef('baseline._about'::regproc)")
    sql(definition.replace(script.version(), version))
    with Recommender.connect(dsn) as rec, pytest.raises(SchemaError, match=remedy):
        rec.recommend("a")
    if version == "9999":
        with Recommender.connect(dsn) as rec, pytest.raises(SchemaError, match=remedy):
            rec.install()


def test_every_function_view_and_table_has_a_comment(sql):
    assert sql("""
        SELECT identity FROM baseline._contents
        WHERE type IN ('function', 'view', 'table') AND obj_description(objid, classid::regclass::name) IS NULL""") == [
        ("baseline._alembic_version",)
    ]
