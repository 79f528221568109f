import subprocess

import pytest
from cluster import PROGRAMS, Cluster, client, dump, psql
from shop import FILL, assert_exact, attach_reviews, create_reviews

from baseline_pg import DatabaseError, Recommender, SchemaError


@pytest.fixture
def dsn(new_database):
    return new_database()


def answers(rec):
    return list(rec.recommend_all()), rec.user_bias(), rec.item_bias(), rec.model()


def restored(dsn, copy, form, folder):
    if form == "plain":
        psql(copy, client("pg_dump", "--no-acl", dsn))
    else:
        client("pg_dump", "-Fd", "-j2", "-f", folder / "dump", dsn)
        client("pg_restore", "-j4", "--no-acl", "--exit-on-error", "-d", copy, folder / "dump")
    return Recommender.connect(copy)


@pytest.mark.parametrize("form", ["plain", "parallel"])
@pytest.mark.parametrize("source", ["ratings", "table", "partitions"])
def test_restored_recommender_answers_the_same_and_stays_live(rec, sql, dsn, new_database, tmp_path, form, source):
    sql(create_reviews(partitioned=source == "partitions") + FILL * 3)
    if source == "ratings":
        rec.install("bigint", "bigint")
        rec.load(sql("SELECT id / 5, product_id, stars FROM reviews"))
        write, counted = (
            "UPDATE baseline.ratings SET rating = 1 WHERE user_id < 9",
            "SELECT user_id, item_id, rating FROM baseline.ratings",
        )
    else:
        attach_reviews(rec)
        # A restore renumbers the columns, and knows only their new names.
        sql("ALTER TABLE reviews DROP id; ALTER TABLE reviews RENAME stars TO score")
        write, counted = (
            "UPDATE reviews SET score = 1 WHERE customer_id < 9",
            "SELECT customer_id, product_id, score FROM reviews",
        )
    rec.configure(scale_min=0.5)
    sql(f"BEGIN ISOLATION LEVEL SERIALIZABLE; {write} - 7; COMMIT")  # leaves a change pending

    copy = new_database()
    with restored(dsn, copy, form, tmp_path) as other:
        assert answers(other) == answers(rec)
        other.connection.execute(write)
        assert_exact(other, counted)
        other.uninstall(drop_ratings=True)
    assert not [line for line in dump(copy) if "baseline" in line]


@pytest.mark.parametrize("id_types", [("text", "text"), ("text", "bigint"), ("uuid", "text")])
def test_dump_restores_whatever_the_id_types(rec, dsn, new_database, id_types):
    rec.install(*id_types)
    rec.load([(f"{n % 5:032}", n % 7, n % 4 + 1) for n in range(20)])
    rec.personalize()
    with restored(dsn, new_database(), "plain", None) as other:
        assert answers(other) == answers(rec)
        assert other.connection.execute("SELECT item_id FROM baseline.similar_items(1)").fetchall() == [
            (row.item_id,) for row in rec.similar_items(1)
        ]


def test_restore_on_a_server_with_lower_transaction_ids_misses_no_write(rec, sql, dsn):
    sql(create_reviews())
    attach_reviews(rec)
    sql("DO $$ BEGIN FOR n IN 1..3000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$")
    rec.refresh()
    with Cluster("fsync=off") as server, restored(dsn, server.create_owner(), "plain", None) as other:
        other.connection.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; {FILL} COMMIT")
        assert_exact(other)
        other.connection.execute(FILL)
        other.refresh()
        assert_exact(other)


def test_dump_of_the_schema_alone_gives_a_working_recommender(rec, sql, dsn, new_database):
    sql(create_reviews())
    attach_reviews(rec)
    copy = new_database()
    psql(copy, client("pg_dump", "--schema-only", "--no-acl", dsn))
    with Recommender.connect(copy) as other:
        other.connection.execute(FILL * 4)
        assert_exact(other)
        other.install()
        other.refresh()
        assert_exact(other)


@pytest.mark.parametrize("is_attached_in_dump", [True, False])
def test_restore_over_another_attachment_fails_no_write_and_can_be_mended(rec, sql, dsn, tmp_path, is_attached_in_dump):
    sql(create_reviews())
    rec.install("bigint", "bigint")
    if is_attached_in_dump:
        attach_reviews(rec)
    client("pg_dump", "-Fc", "-f", tmp_path / "dump", dsn)
    rec.detach() or attach_reviews(rec)
    restoring = [PROGRAMS.folder / "pg_restore", "--clean", "--if-exists", "-d", dsn, tmp_path / "dump"]
    assert "cannot drop" in subprocess.run(restoring, capture_output=True, text=True).stderr
    sql(FILL)
    with pytest.raises(SchemaError, match="lost its source"):
        rec.recommend(1)
    rec.install()
    sql(FILL)
    attach_reviews(rec)
    sql(FILL)
    assert_exact(rec)


def test_reader_let_in_after_a_restore_without_privileges_is_only_a_reader(rec, dsn, new_database):
    rec.install()
    with restored(dsn, copy := new_database(), "plain", None) as other:
        other.grant_access("reader")
    with Recommender.connect(copy.replace("owner@", "reader@")) as reader:
        assert reader.recommend("Okan") == []
        with pytest.raises(DatabaseError, match="permission denied"):
            reader.configure(clip=False)
