"""The `demo` command: the worked example, step by step."""

import logging
import tempfile
from pathlib import Path

import click

from baseline_pg import Recommender
from baseline_pg.cli.ask import show_matrix
from baseline_pg.cli.output import show_table
from baseline_pg.install.script import ROOT

_STEPS = {
    "Start from the mean of all ratings.": "SELECT * FROM baseline.global_mean",
    "A user's bias is that user's mean, less the global mean.": "SELECT * FROM baseline.user_bias ORDER BY user_id",
    "So is an episode's.": "SELECT * FROM baseline.item_bias ORDER BY item_id",
    "A missing rating is estimated as global mean + user bias + item bias.": (
        "SELECT user_id, title, global_mean, user_bias, item_bias, predicted_rating\n"
        "FROM baseline.estimates ORDER BY user_id, item_id"
    ),
    "Each viewer gets the unrated episode with the highest estimate. Koray and Pelin have seen them all.": (
        "SELECT user_id, title, predicted_rating FROM baseline.recommend_all(n => 1)"
    ),
    "Answers are live. Deniz watches Nu Model and rates it:": "INSERT INTO baseline.ratings VALUES ('Deniz', '3', 5)",
    "The very next list has moved on.": "SELECT rank, title, predicted_rating FROM baseline.recommend('Deniz')",
}


@click.command()
def demo() -> None:
    """Walk through a small example on a throwaway server.

    \b
    Example:
      baseline-pg demo
    """
    from baseline_pg.server import binaries
    from baseline_pg.server.private import PrivateServer

    logging.getLogger("baseline_pg").setLevel(logging.WARNING)
    # Root's TMPDIR may be closed to the account that runs the server.
    with tempfile.TemporaryDirectory(prefix="baseline-pg-", dir="/tmp" if binaries.server_account() else None) as home:
        binaries.hand_over(Path(home))
        server = PrivateServer(Path(home))
        try:
            with Recommender.connect(server.start()) as rec:
                _walk_through(rec)
        finally:
            server.stop()


def _walk_through(rec: Recommender) -> None:
    rec.install()
    rec.load(ROOT / "examples" / "gibi.csv")
    click.secho("Five viewers rated six episodes of Gibi, and left four ratings out.\n", bold=True)
    show_matrix(rec, "table")
    for number, (explanation, query) in enumerate(_STEPS.items(), 1):
        click.secho(f"\n{number}. {explanation}\n", bold=True)
        click.secho(f"{query};", fg="cyan")
        cursor = rec.connection.execute(query.encode())
        if cursor.description:
            click.echo()
            show_table([column.name for column in cursor.description], cursor.fetchall())
    click.echo("\nNow with your own file: baseline-pg load ratings.csv, then baseline-pg recommend USER.")
