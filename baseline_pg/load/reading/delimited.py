"""Splits delimited text into the lines of a grid."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import TextIO

from baseline_pg.errors import InputError
from baseline_pg.load.reading import rules
from baseline_pg.load.reading.grid import EMPTY_LINE, RESERVED, SEPARATOR, grid_line
from baseline_pg.words import option

_DELIMITERS = ("::", "\t", ";", ",", "|", " ")
_BLOCK = 1 << 18


class _Text:
    """Hands out whole lines, checked and counted. Undecodable bytes must arrive as surrogates."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.n_lines = 0

    def read(self, at_least: int = 0) -> str:
        text = self._file.read(at_least) + self._file.readline(rules.MAX_LINE)
        if not text:
            return ""
        found = [at for at in map(text.find, RESERVED) if at >= 0]
        if found:
            raise InputError(
                f"The file has binary data on line {self._line(text, min(found))}, so it is not a table, "
                f"or not in the expected encoding. {_name_encoding()}"
            )
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"The file is not {self._file.encoding} text: see line {self._line(text, error.start)}. "
                + _name_encoding()
            ) from None
        last = text.rfind("\n", 0, -1) + 1
        if len(text) - last >= rules.MAX_LINE:
            raise InputError(
                f"The file has {rules.MAX_LINE:,} characters or more on line {self._line(text, last)}, "
                "which is too long for a row of a table."
            )
        text = text if text.endswith("\n") else text + "\n"
        self.n_lines += text.count("\n")
        return text

    def _line(self, text: str, at: int) -> int:
        return self.n_lines + text.count("\n", 0, at) + 1


def split(file: TextIO) -> Iterator[str]:
    """Yield the file as lines of a grid, many at a time."""
    text = _Text(file)
    block = text.read(_BLOCK).removeprefix("\ufeff")
    delimiter = max(_DELIMITERS, key=lambda delimiter: _regularity(block, delimiter))
    while block:
        yield _plain(block, delimiter) if _is_plain(block, delimiter) else _parsed(block, delimiter, text)
        block = text.read(_BLOCK)


def _regularity(block: str, delimiter: str) -> float:
    """Score a delimiter by how many of the first lines it cuts into equally many fields."""
    lines = block.split("\n", rules.HEAD_ROWS)[: rules.HEAD_ROWS]
    widths: Counter[int] = Counter()
    if delimiter == "::":
        widths.update(line.count("::") + 1 for line in lines)
    else:
        with suppress(csv.Error):
            widths.update(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    # Two fields may be a decimal comma, and spaces are found in any text, so both count for less.
    score = max((n * min(width, 3) for width, n in widths.items() if width > 1), default=0)
    return score / 3 if delimiter == " " else score


def _is_plain(block: str, delimiter: str) -> bool:
    """Tell whether every delimiter in the block separates two fields."""
    if delimiter == " " and (block[0] == " " or "  " in block or "\n " in block):
        return False
    return delimiter == "::" or '"' not in block


def _plain(block: str, delimiter: str) -> str:
    block = block.replace(delimiter, SEPARATOR)
    while block.rfind("\n\n") >= 0:  # Twice as fast as `in`.
        block = block.replace("\n\n", "\n" + EMPTY_LINE)
    return SEPARATOR + block if block[0] == "\n" else block


def _parsed(block: str, delimiter: str, text: _Text) -> str:
    lines = io.StringIO(block).readlines()
    n_lines, n_before = len(lines), text.n_lines - len(lines)

    def feed() -> Iterator[str]:
        yield from lines
        # A quoted cell may run on past the block. The empty last line makes an unclosed one span lines.
        while lines[-1]:
            lines.append(text.read())
            yield lines[-1]

    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=True)
    output, done = [], 0
    try:
        for cells in reader:
            output.append(grid_line(cells))
            if reader.line_num > done + 1:
                # Only a well-formed cell may span lines: a stray quote would swallow the rows after it.
                spanned = lines[done : reader.line_num]
                next(csv.reader(spanned, reader.dialect, strict=True))
                output.append(EMPTY_LINE * (len(spanned) - 1))
            done = reader.line_num
            if done >= n_lines:
                break
    except csv.Error as error:
        raise InputError(
            f"A quote on line {n_before + done + 1} is not closed, or a cell there is too long ({error})."
        ) from None
    return "".join(output)


def _name_encoding() -> str:
    return f"Name its encoding, such as {option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}."
