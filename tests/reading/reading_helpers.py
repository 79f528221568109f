"""Reads a source to the end, and parses the CSV that would go to PostgreSQL."""

import csv
import io
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from baseline_pg.errors import InputError
from baseline_pg.reading.catalogue import read_catalogue
from baseline_pg.reading.options import Options, Target
from baseline_pg.reading.ratings import read_ratings

FILES = Path(__file__).parent / "files"
EXAMPLES = Path(__file__).parent.parent / "data"
TEXT_IDS = Target()


def parse(chunks):
    return list(csv.reader(io.StringIO(b"".join(chunks).decode(), newline="")))


def text(content):
    return io.BytesIO(content.encode())


def read(source, target=TEXT_IDS, **options):
    with read_ratings(source, Options(**options), target) as ratings:
        rows = parse(ratings.rows())
        return SimpleNamespace(
            rows=rows,
            ratings={(user, item): float(rating) for user, item, rating, *_ in rows},
            times=[row[3] for row in rows] if ratings.has_times else None,
            titles=dict(parse(ratings.titles())),
            **vars(ratings.summary),
        )


def refusal(source, target=TEXT_IDS, **options):
    with pytest.raises(InputError) as caught:
        read(source, target, **options)
    return str(caught.value)


def catalogue(source, target=TEXT_IDS, **options):
    with read_catalogue(source, Options(**options), target) as items:
        rows = parse(items.rows())
        assert items.n_items == len(rows)
        return {item: (title, json.loads(attributes)) for item, title, attributes in rows}
