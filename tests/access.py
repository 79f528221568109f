"""What a role can reach."""

import psycopg

FOR_THE_OWNER = [
    "TABLE baseline._source_rows",
    "TABLE baseline._totals",
    "TABLE baseline.ratings",
    "DELETE FROM baseline.items",
    "SELECT baseline.configure(clip => false)",
    "SELECT baseline.detach()",
]


def readable(connection):
    """Return those of the recommender's tables and views that show a row, apart from settings and catalogs."""
    names = connection.execute("""SELECT relname FROM pg_class
        WHERE relnamespace = 'baseline'::regnamespace AND relkind IN ('r', 'v')
            AND relname NOT IN (
                '_alembic_version', '_settings', '_least_squares', '_contents', '_privileges'
            )""").fetchall()
    # Of _state, which always has one row, it is the figures that tell something.
    return {name for (name,) in names if rows_of(connection, f"SELECT {'n' * (name == '_state')} FROM baseline.{name}")}


def rows_of(connection, statement):
    try:
        return connection.execute(statement).rowcount
    except psycopg.errors.InsufficientPrivilege:
        return None


def assert_only_a_reader(connection):
    assert rows_of(connection, "SELECT FROM baseline.recommend(1), baseline.item_bias, baseline.model")
    assert [statement for statement in FOR_THE_OWNER if rows_of(connection, statement) is not None] == []
