"""After any write, the next answer equals brute force."""

import random
import uuid

import psycopg
import pytest
from conftest import runner
from reference import assert_matches

from baseline_pg import Recommender

IDS = {"text": lambda n: f"{'aZé_'[n % 4]}{n}", "bigint": lambda n: n * 7919 % 1009, "uuid": lambda n: uuid.UUID(int=n)}
SCALES = {
    "stars": [0, 1, 2, 3, 4, 4.5, 5, 5],
    "tenths": [0.1, 0.2, 0.7, -3.3],
    "likes": [1],
    "rare dislike": [1] * 60 + [0],
}
UPSERT = """INSERT INTO baseline.ratings (user_id, item_id, rating)
    SELECT * FROM unnest(%s::{0}[], %s::{0}[], %s::float[])
    ON CONFLICT (user_id, item_id) DO UPDATE SET rating = excluded.rating"""


class Writer:
    """Random writes of every kind."""

    def __init__(self, connection, seed, id_type, scale):
        self.connection, self.sql, self.random = connection, runner(connection), random.Random(seed)
        self.id_type, self.scale = id_type, scale
        self.users = [IDS[id_type](n) for n in range(150)]
        self.items = [IDS[id_type](n) for n in range(120)]

    def rows(self):
        return self.sql("SELECT user_id, item_id, rating FROM baseline.ratings ORDER BY 1, 2")

    def draw(self, n):
        items = self.random.choices(self.items, [1 / (rank + 1) for rank in range(len(self.items))], k=n)
        return {(self.random.choice(self.users), item): self.random.choice([*self.scale, None]) for item in items}

    def upsert(self, n=None):
        drawn = self.draw(n or self.random.choice([1, 1, 3, 8, 9, 200]))
        self.sql(
            UPSERT.format(self.id_type), [*map(list, zip(*drawn, strict=True)), list(map(str_or_none, drawn.values()))]
        )

    def copy(self):
        taken = {row[:2] for row in self.rows()}
        with self.connection.cursor().copy("COPY baseline.ratings (user_id, item_id, rating) FROM STDIN") as copy:
            for pair, rating in self.draw(80).items():
                if pair not in taken:
                    copy.write_row((*pair, rating))

    def update(self):
        column, among = self.random.choice([("user_id", self.users), ("item_id", self.items)])
        values = [self.random.choice([*self.scale, None]), self.random.choice(among)]
        self.sql(f"UPDATE baseline.ratings SET rating = %s WHERE {column} = %s", values)

    def move(self):
        self.sql(
            """UPDATE baseline.ratings SET item_id = %(to)s WHERE item_id = %(from)s
            AND user_id NOT IN (SELECT user_id FROM baseline.ratings WHERE item_id = %(to)s)""",
            {"from": self.random.choice(self.items), "to": self.random.choice(self.items)},
        )

    def delete(self):
        column, among = self.random.choice([("user_id", self.users), ("item_id", self.items)])
        self.sql(f"DELETE FROM baseline.ratings WHERE {column} = %s", [self.random.choice(among)])

    def truncate(self):
        n = len(self.rows())
        self.sql("TRUNCATE baseline.ratings")
        self.upsert(n + 1)

    def write(self):
        kinds = [self.upsert, self.copy, self.update, self.move, self.delete, self.truncate]
        self.random.choices(kinds, [6, 1, 3, 2, 4, 0.4])[0]()


def str_or_none(value):
    return None if value is None else str(value)


@pytest.mark.parametrize(
    ("seed", "id_type", "scale", "size", "damping"),
    [
        (1, "text", "stars", 60, None),
        (2, "text", "stars", 1250, None),
        (3, "bigint", "stars", 3000, None),
        (4, "uuid", "tenths", 3000, None),
        (5, "text", "likes", 4000, None),
        (6, "bigint", "rare dislike", 3000, None),
        (7, "text", "stars", 300, 0),
        (8, "text", "tenths", 2000, 2.5),
    ],
)
def test_random_writes_and_rollbacks_equal_brute_force(new_database, seed, id_type, scale, size, damping):
    with Recommender.connect(new_database()) as rec:
        rec.install(id_type, id_type)
        writer = Writer(rec.connection, seed, id_type, SCALES[scale])
        chance = writer.random
        for n, item in enumerate(writer.items):
            writer.sql("INSERT INTO baseline.items VALUES (%s, NULL, jsonb_build_object('k', %s))", [item, n % 7])
        writer.upsert(size)
        rec.configure(rank_damping=damping)

        def check():
            assert_matches(
                rec,
                writer.rows(),
                users=chance.sample(writer.users, 3),
                damping=damping,
                n=chance.choice([1, 3, 10, 10, 40, None]),
                among=chance.choice([None, None, None, chance.sample(writer.items, 30)]),
                excluding=chance.choice([None, chance.sample(writer.items, 20)]),
                matching=chance.choice([(None, None), (None, None), ({"k": 2}, set(writer.items[2::7]))]),
            )

        for _ in range(8):
            with rec.connection.transaction(force_rollback=chance.random() < 0.25):
                writer.write()
                with rec.connection.transaction(force_rollback=chance.random() < 0.5):
                    writer.write()
                check()
            for _ in range(4):
                writer.write()
            check()


def test_list_stays_exact_while_the_mean_drifts_and_items_are_swept(rec, sql):
    sql("""INSERT INTO baseline.ratings
        SELECT u, i, (i * 31 + u * u) % 5 + 1 FROM generate_series(1, 9000) i, generate_series(1, i % 4 + 1) u""")
    sweeps = 0
    for n in range(400):
        rec.rate(f"grump{n}", 1, -200 if n < 200 else 300)
        if n % 40 == 20:
            sweeps += sql("SELECT count(old_anchor) FROM baseline._tally")[0][0]
            assert_matches(rec, sql("SELECT user_id, item_id, rating FROM baseline.ratings"), users=["4", "nobody"])
    assert sweeps


@pytest.mark.parametrize("kept", [0, 5, 400, 3000])
def test_filter_is_exact_however_few_items_it_keeps(rec, sql, kept):
    sql("INSERT INTO baseline.ratings SELECT 'u', i, i / 1000.0 FROM generate_series(1, 6000) i")
    sql(f'INSERT INTO baseline.items SELECT i, NULL, \'{{"tag": ["x"]}}\' FROM generate_series(1, {kept}) i')
    found = rec.recommend("new", matching={"tag": "x"})
    assert [int(row.item_id) for row in found] == list(range(kept, 0, -1))[:10]


def test_damping_and_clipping_start_at_exactly_one_thousand_ratings(rec, sql):
    sql("INSERT INTO baseline.ratings SELECT u, 'plain', 3 FROM generate_series(1, 897) u")
    sql("INSERT INTO baseline.ratings SELECT u, 'good', 4.5 FROM generate_series(1, 100) u")
    sql("INSERT INTO baseline.ratings VALUES ('1', 'fluke', 5), ('fan', 'plain', 5)")
    assert (rec.recommend("fan")[0].item_id, rec.predict("fan", "fluke") > 5) == ("fluke", True)
    rec.rate("one more", "plain", 3)
    assert (rec.recommend("fan")[0].item_id, rec.predict("fan", "fluke")) == ("good", 5)
    assert rec.explain("fan", "fluke").unclipped > 5


def test_refresh_narrows_the_range_and_mends_unseen_writes(gibi, sql, connect):
    gibi.rate("Okan", 3, 100)
    gibi.rate("Okan", 3, None)
    assert gibi.model().scale_max == 100
    sql("ALTER TABLE baseline.ratings DISABLE TRIGGER USER; DELETE FROM baseline.ratings WHERE item_id = '5'")
    assert [(row.item_id, row.stored_n, row.source_n) for row in gibi.verify()] == [("5", 3, 0), (None, 26, 23)]
    gibi.refresh()
    assert (gibi.model().scale_min, gibi.model().scale_max) == (4, 5)
    assert_matches(gibi, sql("SELECT user_id, item_id, rating FROM baseline.ratings"))


def test_truncate_under_an_old_snapshot_takes_the_changes_it_cannot_see(gibi, connect):
    old, other = connect(autocommit=False), connect(autocommit=False)
    old.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    other.isolation_level = psycopg.IsolationLevel.SERIALIZABLE  # so that it leaves its change pending
    old.execute("SELECT 1")
    other.execute("INSERT INTO baseline.ratings VALUES ('late', '1', 2)")
    other.commit()
    old.execute("TRUNCATE baseline.ratings; INSERT INTO baseline.ratings VALUES ('a', 'b', 3)")
    old.commit()
    assert_matches(gibi, [("a", "b", 3)])


def test_single_writes_do_not_pile_up(rec, sql):
    for n in range(200):
        rec.rate(n, n % 9, 3)
    # The margin is for other databases' transactions, which also use up ids.
    assert sql("SELECT count(*) < 100 FROM baseline._pending") == [(True,)]
