"""A caller's connection comes back as it was lent."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from conftest import GIBI
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row

from baseline_pg import DatabaseError, InputError, Recommender, ServerError


def test_open_transaction_is_neither_committed_nor_rolled_back(rec, connect):
    connection = connect(autocommit=False)
    connection.execute("CREATE TABLE theirs ()")
    with Recommender(connection) as lent:
        lent.load(GIBI)
        lent.refresh()
        with pytest.raises(InputError):
            lent.rate("a", "b", "NaN")
        assert lent.recommend("Okan")[0].title == "Nu Model"
    assert rec.global_mean().n_ratings == 0
    connection.execute("SELECT FROM theirs")
    connection.rollback()
    assert Recommender(connection).global_mean().n_ratings == 0


def test_idle_connection_stays_idle_and_unchanged(rec, connect):
    connection = connect(autocommit=False, row_factory=dict_row, cursor_factory=psycopg.ClientCursor)
    state = """SELECT (SELECT count(*) FROM pg_prepared_statements) AS prepared,
        (SELECT count(*) FROM pg_class WHERE relpersistence = 't') AS temporary,
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) AS locks,
        (SELECT jsonb_object_agg(name, setting) FROM pg_settings WHERE name !~ '^plpgsql') AS settings"""
    before = connection.execute(state).fetchone()
    connection.rollback()
    lent = Recommender(connection)
    lent.install()
    lent.load(GIBI)
    for _ in range(8):
        lent.rate("Okan", 3, 4)
        next(lent.recommend_all())
    assert (connection.info.transaction_status, connection.autocommit) == (TransactionStatus.IDLE, False)
    assert connection.execute(state).fetchone() == before
    assert rec.global_mean().n_ratings == 27


def test_connection_is_free_while_results_stream(gibi, dsn):
    for row in gibi.recommend_all(n=1):
        gibi.rate(row.user_id, row.item_id, 3)
        break
    with Recommender.connect(dsn) as other:
        assert other.global_mean().n_ratings == 27


def test_missing_privilege_is_one_of_our_errors(connect):
    with pytest.raises(DatabaseError, match="permission denied"):
        Recommender(connect("stranger")).recommend("a")


def test_failure_to_connect_hides_the_password(cluster):
    for dsn, kind in [
        (cluster.url(user="nobody:hunter2"), ServerError),
        ("postgresql://a:hunter2@[127.0.0.1/x", InputError),
    ]:
        with pytest.raises(kind) as caught:
            Recommender.connect(dsn)
        assert "hunter2" not in str(caught.value)


def test_database_is_the_argument_else_the_url_else_the_pg_variables(new_database, monkeypatch):
    first, second, third = (psycopg.conninfo.conninfo_to_dict(new_database()) for _ in range(3))

    def reached(dsn=None):
        with Recommender.connect(dsn) as rec:
            return rec.connection.info.dbname

    for key, name in {"host": "PGHOST", "port": "PGPORT", "user": "PGUSER", "dbname": "PGDATABASE"}.items():
        monkeypatch.setenv(name, third[key])
    assert reached() == third["dbname"]
    monkeypatch.setenv("DATABASE_URL", f"postgresql+psycopg:///{second['dbname']}")
    assert reached() == second["dbname"]
    assert reached(f"dbname={first['dbname']}") == first["dbname"]


@pytest.mark.parametrize("autocommit", [True, False])
def test_threads_that_share_a_connection_lose_nothing(gibi, connect, autocommit):
    shared = connect(autocommit=autocommit)
    both = Recommender(shared), Recommender(shared)

    def work(n):
        rec = both[n % 2]
        rec.rate(f"new {n}", 1, 4)
        return rec.recommend("Okan")[0].item_id, next(rec.predict_many([f"new {n}"], [1])).n_user_ratings

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(100))) == {("3", 1)}
    assert gibi.global_mean().n_ratings == 126


def test_callers_change_of_encoding_is_followed(rec, connect):
    rec.load([("Zoë", "é", 4), ("Bo", "ü", 3)])
    borrowed = Recommender(connect())
    for encoding in ("UTF8", "LATIN1", "UTF8"):
        borrowed.connection.execute(f"SET client_encoding = {encoding}")
        assert [(row.item_id, row.n_user_ratings) for row in borrowed.recommend("Zoë")] == [("ü", 1)]


@pytest.mark.parametrize("autocommit", [True, False])
def test_pipeline_mode_is_refused(gibi, connect, autocommit):
    borrowed = Recommender(connect(autocommit=autocommit))
    borrowed.model()
    for call in borrowed.verify, borrowed.recommend_all:
        with borrowed.connection.pipeline(), pytest.raises(InputError, match="pipeline"):
            call()
    assert borrowed.recommend("Okan") == gibi.recommend("Okan")
