"""An application's table, for the tests that attach one."""

from reference import assert_matches

REVIEWS = """
    CREATE TABLE reviews (
        id serial, customer_id integer, product_id bigint, stars numeric, body text, deleted_at timestamptz
    ) {};
    CREATE INDEX ON reviews (customer_id);
    GRANT ALL ON reviews, reviews_id_seq TO app;"""
PARTITIONS = """
    CREATE TABLE reviews_0 PARTITION OF reviews FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE reviews_1 (
        deleted_at timestamptz, body text, stars numeric, product_id bigint, customer_id integer, id integer NOT NULL
    );
    ALTER TABLE reviews ATTACH PARTITION reviews_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);"""
BY_RANGE = REVIEWS.format("PARTITION BY RANGE (id)") + "".join(
    f"CREATE TABLE reviews_{end} PARTITION OF reviews FOR VALUES FROM ({end - 99}) TO ({end + 1});"
    for end in (100, 200, 300)
)
FILL = """INSERT INTO reviews (customer_id, product_id, stars)
    SELECT n % 23, n * n % 37, n * 7 % 9 / 2.0 + 1 FROM generate_series(1, 300) AS n;"""
COUNTED = """SELECT customer_id, product_id, stars FROM reviews
    WHERE deleted_at IS NULL AND stars NOT IN ('NaN', 'Infinity')"""


def create_reviews(partitioned=False):
    return REVIEWS.format("PARTITION BY HASH (customer_id)" if partitioned else "") + PARTITIONS * partitioned + FILL


def attach_reviews(rec, **more):
    return rec.attach("reviews", "customer_id", "product_id", "stars", "deleted_at IS NULL", **more)


def assert_exact(rec, query=COUNTED):
    assert_matches(rec, rec.connection.execute(query).fetchall(), users=[1, 2, 3, 999])
