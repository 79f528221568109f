"""PostgreSQL's binary COPY format, which the server takes in half the time of CSV.

DuckDB writes it as lines of hexadecimal digits, since it is slow to write many small blobs.
"""

from collections.abc import Iterable, Iterator

_MICROSECONDS_FROM_1970_TO_2000 = 946_684_800_000_000
_DIGITS = {
    "text": "hex({})",
    "uuid": "replace({}, '-', '')",
    "bigint": "hex(({})::BIGINT::BIT::BLOB)",
    "double precision": "hex(({})::DOUBLE::BIT::BLOB)",
}


def row_start(n_fields: int) -> str:
    return f"'{n_fields:04x}'"


def field(value: str, postgresql_type: str) -> str:
    """Return SQL for a value that is not NULL, with its length in front."""
    digits = _DIGITS[postgresql_type].format(value)
    return f"printf('%08x', strlen({digits}) // 2) || {digits}"


def time_field(microseconds: str) -> str:
    digits = _DIGITS["bigint"].format(f"{microseconds} - {_MICROSECONDS_FROM_1970_TO_2000}")
    return f"coalesce('00000008' || {digits}, 'ffffffff')"


def stream(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Turn chunks of whole lines into all that one COPY takes."""
    yield b"PGCOPY\n\xff\r\n\0" + bytes(8)
    for chunk in lines:
        yield bytes.fromhex(chunk.decode("ascii"))
    yield b"\xff\xff"
