"""Tells what kind of source this is, and has the library for that kind read it into a grid."""

import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from baseline_pg.errors import InputError
from baseline_pg.load.reading import delimited, frames, records
from baseline_pg.load.reading.grid import Grid
from baseline_pg.load.reading.options import Options
from baseline_pg.load.reading.workspace import Workspace
from baseline_pg.words import listed, option

Source = str | os.PathLike[str] | IO[str] | IO[bytes] | Iterable[Any]
"""A path, "-" for standard input, an open file, a pandas or Polars frame or several, or rows."""

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_grid(work: Workspace, source: Any, options: Options) -> Grid:
    """Read a source to its end."""
    try:
        if isinstance(source, str) and source == "-":
            source = sys.stdin.buffer
        if isinstance(source, str | os.PathLike):
            return _from_file(work, Path(source).expanduser(), options, options.encoding)
        # pandas' reader of chunks has a `read` too.
        if callable(getattr(source, "read", None)) and not hasattr(source, "get_chunk"):
            return _from_open_file(work, source, options)
        if frames.is_frame(source):
            return frames.from_frames(work, source, [], options)
        if isinstance(source, Iterable):
            rest = iter(source)
            first = next(rest, ())
            if frames.is_frame(first):
                return frames.from_frames(work, first, rest, options)
            return records.from_iterable(work, first, rest)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The source cannot be read: {error}") from error
    except UnicodeError as error:
        raise InputError(f"The source is not valid text ({error}). Check {option('encoding')}.") from error
    raise InputError(
        f"A source of type {type(source).__name__} cannot be loaded. "
        "Give a file, rows, or a pandas or Polars DataFrame; collect() a lazy one first."
    )


def _from_open_file(work: Workspace, file: IO[Any], options: Options) -> Grid:
    path, encoding = work.new_file(), options.encoding
    with path.open("wb") as copy:
        while block := file.read(1 << 20):
            if isinstance(block, str):
                block, encoding = block.encode(), None
            copy.write(block)
    return _from_file(work, path, options, encoding)


def _from_file(work: Workspace, path: Path, options: Options, encoding: str | None) -> Grid:
    with path.open("rb") as file:
        start = file.peek(4)
        if start.startswith(_WORKBOOK_STARTS) or path.suffix.lower() == ".xlsx":
            return _from_workbook(work, file, options.sheet)
        if options.sheet is not None:
            raise InputError(f"{option('sheet')} is for workbooks, and this file is not one.")
        if start.startswith(b"PAR1\x15"):
            # DuckDB takes a path for a pattern, so it gets a copy under a plain name.
            with (plain := work.new_file()).open("wb") as copy:
                shutil.copyfileobj(file, copy)
            return frames.from_parquet(work, plain, options)
        stream = gzip.GzipFile(fileobj=file) if start.startswith(b"\x1f\x8b") else file
        try:
            text = io.TextIOWrapper(stream, encoding or "UTF-8", errors="surrogateescape")
        except LookupError:
            raise InputError(f"{option('encoding', encoding)} is not a known text encoding.") from None
        with text:
            return Grid.write(work, delimited.split(text))


def _from_workbook(work: Workspace, file: IO[bytes], sheet: str | int | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names
        choices = {str(n): name for n, name in enumerate(names, 1)} | {name: name for name in names}
        name = choices.get(str(1 if sheet is None else sheet))
        if name is None:
            raise InputError(f"{option('sheet', sheet)} is not among the workbook's sheets: {listed(names)}.")
        rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(
            f"The file is not a workbook that can be read ({error}). "
            "It may be a web page, an archive or a broken download."
        ) from error
    if sheet is None and len(names) > 1:
        work.notes.append(f"Read the first of the sheets {listed(names)}; {option('sheet')} chooses another.")
    return records.from_rows(work, rows)
