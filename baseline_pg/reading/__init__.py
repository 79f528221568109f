"""Turns a file, a data frame or rows into validated CSV for COPY. Needs no database."""
