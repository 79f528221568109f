"""The `load` command."""

from dataclasses import asdict
from typing import Any

import click

from baseline_pg import Recommender
from baseline_pg.cli import options, output
from baseline_pg.cli.options import Command
from baseline_pg.load.reading.options import LAYOUTS
from baseline_pg.rows import LoadReport

_READING = [
    click.option("--layout", type=click.Choice(LAYOUTS)),
    click.option("--user", metavar="COLUMN", multiple=True, help="A name or position. Twice joins two."),
    *(click.option(f"--{role}", metavar="COLUMN") for role in ("item", "rating", "title", "time")),
    click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave this column out. Repeatable."),
    click.option("--missing", metavar="VALUE", multiple=True, help="This value means unrated. Repeatable."),
    click.option("--scale", nargs=2, type=float, metavar="LOW HIGH", help="The range of valid ratings."),
    click.option("--encoding", help="For example cp1252. [default: UTF-8]"),
    click.option("--sheet", help="Which sheet of a workbook. [default: the first]"),
    click.option("--number-rows", is_flag=True, help="Use row numbers as the ids of a matrix or catalogue."),
    click.option("--skip-bad-lines", is_flag=True, help="Load the other lines, and count these."),
]


def reading_options(command: Command) -> Command:
    for option in reversed(_READING):
        command = option(command)
    return command


@click.command()
@click.argument("file", required=False)
@click.option("--items", metavar="FILE", help="A catalogue: id, title, and attributes to filter by.")
@click.option("--replace", is_flag=True, help="Swap all stored ratings for these.")
@click.option("--dry-run", is_flag=True, help="Report, and write nothing.")
@reading_options
@options.output_format
@options.with_recommender
def load(rec: Recommender, file: str | None, output_format: str, **arguments: Any) -> None:
    """Load the ratings in FILE, or on standard input with -: all of them, or none.

    \b
    Examples:
      baseline-pg load ratings.csv --items movies.csv
      baseline-pg load survey.xlsx --dry-run
      baseline-pg load old.csv --missing=-1 --encoding cp1252
    """
    with output.progress_bar() as progress:
        report = rec.load(file, progress=progress, **arguments)
    show_report(report, output_format)


def show_report(report: LoadReport, output_format: str) -> None:
    record = asdict(report)
    if output_format != "json":
        record["columns"] = ", ".join(f"{role}: {name}" for role, name in report.columns.items()) or None
        del record["notes"], record["warnings"]
    if output_format == "table":
        del record["dry_run"]
        record = {
            name.removeprefix("n_").replace("_", " "): f"{value:,.15g}" if isinstance(value, int | float) else value
            for name, value in record.items()
            if value != 0 or name in ("n_added", "n_updated", "lowest", "highest")
        }
    output.show_one(output_format, record)
    for text in report.notes:
        output.note(text)
    for text in report.warnings:
        output.note(f"Warning: {text}")
    if report.dry_run:
        output.note("This was a dry run: nothing was written.")
