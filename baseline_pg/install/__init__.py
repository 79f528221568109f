"""The script that installs a recommender, and what runs it."""
