import csv
import io

import pytest
from conftest import GIBI, as_json, command

from baseline_pg.cli import cli as root

NASTY = ["\x1b[2Jwiped", "[bold]x[/bold]", "two\nlines", "\u202eflipped"]
FORMULAS = ["=1+1", "+cmd", "-x", "@SUM(A1)", " =2", "\tx"]


def test_every_command_has_an_example_in_its_help():
    assert [name for name, found in root.commands.items() if f"baseline-pg {name}" not in found.help] == []


@pytest.mark.parametrize(
    ("words", "suggestion"),
    [
        (["recommend", "okan"], '"Okan"'),
        (["predict", "Denis", "3"], '"Deniz"'),
        (["predict", "Deniz", "Nu Modle"], '"3" (Nu Model)'),
        (["recommend", "Deniz", "--excluding", "Vatka"], '"2" (Vatka)'),
    ],
)
def test_typo_gets_a_suggestion_and_no_answer(gibi, cli, words, suggestion):
    failed = cli(*words, fails=True)
    assert (failed.stdout, f"Did you mean {suggestion}?" in failed.stderr) == ("", True)
    assert as_json(cli, *words, "--allow-unknown")


def test_catalogued_item_without_ratings_is_no_typo(gibi, cli, sql):
    sql("INSERT INTO baseline.items VALUES ('7', 'New')")
    assert as_json(cli, "predict", "Okan", "7")[0]["predicted_rating"] == pytest.approx(4.4)


def test_text_from_the_data_cannot_steer_the_terminal(rec, cli):
    for name in NASTY:
        rec.rate(name, name, 3)
    printed = cli("biases", "users").stdout + cli("estimates", "--matrix").stdout
    printed += cli("recommend", "wiped", fails=True).stderr
    assert not {"\x1b", "\u202e"} & set(printed)
    for shown in ("\\x1b[2Jwiped", "[bold]x[/bold]", "two\\nlines"):
        assert shown in printed
    assert {row["user_id"] for row in as_json(cli, "biases", "users")} == set(NASTY)


def test_text_from_the_data_is_no_formula_in_csv(rec, cli):
    for rating, name in enumerate([*FORMULAS, "-5", 'a,"b"']):
        rec.rate(name, "x", rating)
    rows = list(csv.DictReader(io.StringIO(cli("biases", "users", "--format", "csv").stdout)))
    assert {row["user_id"] for row in rows} == {"'" + name for name in FORMULAS} | {"-5", 'a,"b"'}
    assert rows[-1]["user_bias"] == "-3.5"


def test_results_go_to_standard_output_and_notes_to_standard_error(gibi, cli):
    done = cli("recommend", "Koray", "--format", "csv")
    assert done.stdout.splitlines() == [
        "user_id,rank,item_id,title,predicted_rating,score,n_user_ratings,n_item_ratings,because"
    ]
    assert "No unrated item" in done.stderr


def test_configure_shows_the_settings_in_force(gibi, cli):
    [model] = as_json(cli, "configure", "--scale-min", "1", "--rank-damping", "3", "--no-clip")
    assert (model["scale_min"], model["scale_max"], model["rank_damping"], model["clip"]) == (1, 5, 3, False)
    assert as_json(cli, "configure", "--reset", "rank-damping")[0]["rank_damping"] == 0


def test_verify_fails_until_refresh(gibi, cli, sql):
    sql("ALTER TABLE baseline.ratings DISABLE TRIGGER USER; UPDATE baseline.ratings SET rating = 1")
    cli("verify", fails=True)
    cli("refresh")
    assert as_json(cli, "verify") == []


def test_matrix_refuses_a_large_data_set(rec, cli):
    rec.load([("u", n, 3) for n in range(51)])
    assert "50 items" in cli("estimates", "--matrix", fails=True).stderr


def test_load_reads_standard_input_and_reports(cli):
    printed = cli("load", "-", stdin=GIBI.read_text()).stdout
    assert ["added", "26"] in [line.split() for line in printed.splitlines()]


def test_psql_passes_its_arguments_on(gibi, cli):
    assert cli("psql", "-XAt", "-c", "SELECT title FROM baseline.recommend('Okan')").stdout == "Nu Model\n"


def test_failure_is_one_short_message(cli, tmp_path):
    for failed in (
        cli("load", tmp_path / "absent.csv", fails=True),
        command("status", "--dsn", f"host={tmp_path}", fails=True),
    ):
        assert (failed.stdout, len(failed.stderr.splitlines())) == ("", 1)
