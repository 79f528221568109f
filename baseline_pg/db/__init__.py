"""Connections, and the values that cross them."""
