"""Lay a small data set out as a grid of users by items, with the missing ratings estimated."""

from dataclasses import dataclass

from baseline_pg.database import Database
from baseline_pg.errors import InputError

MOST_USERS, MOST_ITEMS = 200, 50


@dataclass(frozen=True)
class Cell:
    value: float
    is_estimate: bool


def matrix(db: Database) -> tuple[list[str], dict[str, list[Cell]]]:
    """Return the items' names, and each user's cells in that order."""
    with db.transaction("REPEATABLE READ"):
        items = db.execute(f"""
            SELECT item_id::text, coalesce(title, item_id::text) FROM {db.schema}.item_bias
            ORDER BY length(item_id::text), 1 LIMIT {MOST_ITEMS + 1}""")
        users = db.execute(f"SELECT user_id::text FROM {db.schema}.user_bias ORDER BY user_id LIMIT {MOST_USERS + 1}")
        if len(items) > MOST_ITEMS or len(users) > MOST_USERS:
            raise InputError(f"--matrix is for up to {MOST_USERS} users and {MOST_ITEMS} items. Leave it out.")
        ratings = "_source" if db.may_read("_source") else "ratings"
        found = db.execute(f"""
            SELECT user_id::text, item_id::text, avg(rating), false FROM {db.schema}.{ratings}
            WHERE rating IS NOT NULL GROUP BY 1, 2
            UNION ALL SELECT user_id::text, item_id::text, predicted_rating, true FROM {db.schema}.estimates""")
    cells = {(user, item): Cell(*cell) for user, item, *cell in found}
    return [name for _, name in items], {user: [cells[user, item] for item, _ in items] for (user,) in users}
