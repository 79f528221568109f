"""A recommender that lives inside PostgreSQL."""
