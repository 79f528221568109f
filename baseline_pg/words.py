"""Wording that messages share."""


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def shown(text: str) -> str:
    """Quote a cell for a message: short, and with no control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: list[str], most: int = 8) -> str:
    """Quote the first few of several cells for a message."""
    return ", ".join(map(shown, texts[:most])) + (", ..." if len(texts) > most else "")
