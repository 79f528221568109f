"""The models that are learned in Python."""
