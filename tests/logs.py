"""An application's log of who did what when, for the tests of events, times and personal lists."""

import random


def journeys(seed, users=200, items=60, rated=False):
    """Rows of user, item, value and day. Each user walks round a ring of items, so that the next can be learned."""
    chance, rows = random.Random(seed), []
    for user in range(users):
        item, day = chance.randrange(items), chance.uniform(0, 100)
        for _ in range(chance.randrange(2, 15)):
            value = chance.choice([1, 2, 3, 4, 4, 5, 5, 5] if rated else [1, 1, 1, 2, 5])
            rows.append((user, item % items, value, round(day, 5)))
            item, day = item + chance.choice([1, 1, 2, 3]), day + chance.uniform(0.1, 3)
    return rows


def store(rec, table, rows):
    rec.connection.execute(f"CREATE TABLE IF NOT EXISTS {table} (who int, what int, value numeric, at timestamptz)")
    insert = f"INSERT INTO {table} VALUES (%s, %s, %s, to_timestamp(1.6e9 + 86400 * %s::float8))"
    rec.connection.cursor().executemany(insert, rows)


def attach_log(rec, rows, feedback="events", time_column="at"):
    store(rec, "log", rows)
    value = {"rating_column" if feedback == "ratings" else "weight_column": "value"}
    return rec.attach("log", "who", "what", time_column=time_column, **value)


def ids(rows):
    return [row.item_id for row in rows]
