"""Turns a file, a data frame or rows into validated rows for COPY. Needs no database."""
