"""The private server, and the programs that run it."""
