"""A recommender that lives inside PostgreSQL."""

from baseline_pg.async_recommender import AsyncRecommender
from baseline_pg.errors import DatabaseError, Error, InputError, SchemaError, ServerError
from baseline_pg.install.script import install_sql
from baseline_pg.recommender import Recommender

__all__ = [
    "AsyncRecommender",
    "DatabaseError",
    "Error",
    "InputError",
    "Recommender",
    "SchemaError",
    "ServerError",
    "install_sql",
]
