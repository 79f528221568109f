"""Measures baseline_pg beside its peers. See docs/performance.md."""
