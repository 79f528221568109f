import psycopg
import pytest
from conftest import GIBI

from baseline_pg import InputError, Recommender

READS = [
    *(f"TABLE baseline.{view}" for view in ("global_mean", "user_bias", "item_bias", "estimates", "model")),
    "SELECT baseline.recommend('Okan'), baseline.recommend(1), baseline.recommend_all()",
    "SELECT baseline.predict('Okan', 3), baseline.explain('Okan', '3')",
]
WRITES = [
    "TABLE baseline.ratings",
    "INSERT INTO baseline.ratings VALUES ('a', 'b', 1)",
    "UPDATE baseline.items SET title = 'x'",
    "DELETE FROM baseline.ratings",
]
OWNERS_ONLY = [
    "TRUNCATE baseline.ratings",
    "SELECT baseline.refresh()",
    "SELECT baseline.verify()",
    "SELECT baseline.configure(clip => true)",
    "SELECT baseline.detach()",
    "SELECT baseline.attach('pg_class', 'a', 'b', 'c')",
    "SELECT baseline.grant_access('stranger')",
    "SELECT baseline._read_user(baseline._read_state(), 'Okan')",
    *(f"TABLE baseline.{private}" for private in ("_source_rows", "_source", "_pending", "_totals", "_settings")),
]


def allowed(connection):
    found = []
    for statement in READS + WRITES + OWNERS_ONLY:
        try:
            with connection.transaction(force_rollback=True):
                connection.execute(statement)
        except psycopg.errors.InsufficientPrivilege:
            continue
        found.append(statement)
    return found


@pytest.mark.parametrize(("level", "expected"), [(None, []), ("read", READS), ("write", READS + WRITES)])
def test_grant_access_gives_exactly_its_level(gibi, sql, connect, level, expected):
    sql("GRANT USAGE ON SCHEMA baseline TO reader")
    if level:
        gibi.grant_access("reader", level)
    assert allowed(connect("reader")) == expected


def test_reader_and_writer_can_use_python_and_the_command_line(rec, connect, cli, dsn):
    rec.grant_access("app", "write")
    rec.grant_access("reader")
    Recommender(connect("app")).load(GIBI, replace=True)
    assert "Did you mean" in cli("recommend", "Oken", "--dsn", dsn.replace("owner@", "reader@"), fails=True).stderr
    assert Recommender(connect("reader")).recommend("Okan")[0].title == "Nu Model"


@pytest.mark.parametrize(("role", "level"), [("public", "read"), ("nobody here", "read"), ("reader", "admin")])
def test_unknown_role_or_level_is_refused(rec, role, level):
    with pytest.raises(InputError):
        rec.grant_access(role, level)


def test_nothing_is_open_to_public_even_by_default_privileges(sql, dsn):
    sql(
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC;ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC"
    )
    sql("CREATE TABLE t (u text, i text, r int)")
    with Recommender.connect(dsn, "guarded") as rec:
        rec.attach("t", "u", "i", "r")
    assert (
        sql("""
        SELECT proname FROM pg_proc
        WHERE pronamespace = 'guarded'::regnamespace AND has_function_privilege('stranger', oid, 'EXECUTE')
        UNION ALL SELECT relname FROM pg_class WHERE relnamespace = 'guarded'::regnamespace AND relkind IN ('r', 'v')
            AND has_table_privilege('stranger', oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
        UNION ALL SELECT 'the schema' WHERE has_schema_privilege('stranger', 'guarded', 'USAGE, CREATE')""")
        == []
    )


def test_search_path_cannot_steer_what_runs_as_the_owner(gibi, sql, connect):
    assert (
        sql("""
        SELECT proname FROM pg_proc JOIN pg_language ON pg_language.oid = prolang
        WHERE pronamespace = 'baseline'::regnamespace AND (prosecdef OR lanname = 'plpgsql')
            AND ('search_path=pg_catalog, pg_temp' = ANY(proconfig)) IS NOT true""")
        == []
    )
    gibi.grant_access("app", "write")
    sql("CREATE SCHEMA decoy; GRANT ALL ON SCHEMA decoy TO app")
    app = connect("app")
    app.execute("""
        CREATE FUNCTION decoy.cardinality(anyarray) RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE ''steered''; END';
        CREATE FUNCTION decoy.plus(float8, float8) RETURNS float8 LANGUAGE plpgsql AS 'BEGIN RAISE ''steered''; END';
        CREATE OPERATOR decoy.+ (LEFTARG = float8, RIGHTARG = float8, FUNCTION = decoy.plus);
        CREATE TEMP TABLE _totals (); CREATE TEMP TABLE new_rows (); CREATE TEMP TABLE "numeric" ();
        SET search_path = pg_temp, decoy, pg_catalog;
        INSERT INTO baseline.ratings SELECT n, 3, 4 FROM generate_series(1, 20) AS n""")
    for statement in READS:
        app.execute(statement)
    assert gibi.verify() == []
