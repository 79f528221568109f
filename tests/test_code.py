"""Checks of the code itself: every function's body, and what each layer may name."""

import os
import re

import pytest
from conftest import ROOT, runner

from baseline_pg import Recommender

PACKAGE = ROOT / "baseline_pg"
# Tables that functions make for a moment, or that only Citus has.
STAND_INS = "CREATE TABLE baseline._probe (); CREATE TEMP TABLE pg_dist_partition (logicalrelid regclass)"
FINDINGS = """
    SELECT proname, message FROM pg_proc AS f, plpgsql_check_function_tb(
        f.oid,
        coalesce(
            (SELECT tgrelid FROM pg_trigger WHERE tgfoid = f.oid ORDER BY tgrelid::regclass::text DESC LIMIT 1),
            CASE WHEN prorettype = 'trigger'::regtype THEN 'baseline.ratings'::regclass ELSE 0 END
        ),
        fatal_errors => false,
        newtable => CASE WHEN proname = '_track_statement' THEN 'new_rows'::name END,
        oldtable => CASE WHEN proname = '_track_statement' THEN 'old_rows'::name END
    )
    WHERE pronamespace = 'baseline'::regnamespace AND prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql')
        AND (level = 'error' OR message LIKE 'unused variable%')
        -- One trigger function serves several tables, and reads this column only in the one that has it.
        AND (proname, message) <> ('_adopt_copy', 'record "new" has no field "item_id"')"""


@pytest.mark.parametrize("id_types", [("text", "text"), ("bigint", "uuid"), ("uuid", "bigint")])
def test_plpgsql_check_finds_nothing(new_database, id_types):
    with Recommender.connect(new_database().replace("owner@", "postgres@")) as rec:
        sql = runner(rec.connection)
        is_there = sql("SELECT FROM pg_available_extensions WHERE name = 'plpgsql_check'")
        if not is_there and not os.environ.get("BASELINE_PG_CHECK_FUNCTIONS"):
            pytest.skip("this PostgreSQL lacks plpgsql_check")
        rec.install(*id_types)
        sql(f"CREATE EXTENSION plpgsql_check; {STAND_INS}")
        sql("CREATE FUNCTION baseline.broken() RETURNS void LANGUAGE plpgsql AS 'BEGIN PERFORM typo; END'")
        assert sql(FINDINGS) == [("broken", 'column "typo" does not exist')]


def text_of(paths):
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def defined_in(folder):
    return set(re.findall(r"(?:FUNCTION|VIEW) @extschema@\.(\w+)", text_of(ROOT.glob(f"sql/{folder}/**/*.sql"))))


def test_python_names_no_private_sql_but_what_is_made_for_it(sql):
    private = {name for (name,) in sql(r"SELECT substring(identity, '^baseline\.(_\w+)') FROM baseline._contents")}
    # The installer is part of the schema's own making.
    python = text_of(path for path in PACKAGE.rglob("*.py") if path.name != "script.py")
    assert set(re.findall(r"""(?:\}\.|")(_\w+)""", python)) & private == defined_in("60_client")


def test_everything_public_is_in_one_folder():
    assert {name for name in defined_in("*") if name[0] != "_"} == defined_in("70_api")


def test_command_line_uses_only_the_public_class():
    assert re.findall(r"\b(?!self)\w+\._[a-z]\w*", text_of(PACKAGE.glob("cli/*.py"))) == []


def test_usual_list_is_one_statement(gibi, connect):
    gibi.configure(rank_damping=1)
    gibi.refresh()
    sql = runner(admin := connect("postgres"))
    sql("SET track_functions = 'all'")
    query, calls = "SELECT item_id FROM baseline.recommend('Okan')", "TABLE pg_stat_xact_user_functions"
    with admin.transaction():
        sql(query)  # this one is planned
        before = set(sql(calls))
        assert sql(query) == [("3",)]
        assert [name for _, _, name, *_ in set(sql(calls)) - before] == ["recommend"]
