"""Methods compared on held-out ratings."""
