"""The limits of a table, and what its cells may look like. docs/loading.md lists them for users.

Both Python and DuckDB match these patterns, so they keep to the syntax of RE2.
"""

import re
import unicodedata

MAX_LINE = 1_000_000
MAX_COLUMNS = 20_000
MAX_ID_BYTES = 1_000  # Two ids must fit in one entry of a PostgreSQL index.
MAX_RATING = 1e100
HEAD_ROWS = 200

BLANKS = " \t\n\r\v\f\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"
NUMBER = r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
RATING = rf"(?i)({NUMBER})(?: ?stars?| *[-–—:=(] *[^-+.0-9 ].*)?"
# What a spreadsheet makes of 4.5 where a point separates days from months.
DAY_AND_MONTH = r"(?i)[0-9]+-(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:-[0-9]+)?"
THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_NOT_SEEN = (
    r"(?:not|never|(?:have|has|did)n['’]?t) (?:yet )?"
    r"(?:seen?|saw|watch(?:ed)?|rated?|read|heard?|listen(?:ed)?|play(?:ed)?|try|tried|applicable)"
    r"|un(?:seen|rated|watched|read)|no (?:rating|opinion|answer)"
)
UNRATED = rf"(?i)|#?n/?a|n\.a\.|<na>|null|none|nan|\\N|\?|[-–—]+|(?:.*[ (])?(?:{_NOT_SEEN})\b.*"
DAMAGED_ID = r"(?i)n/?a|null|nan|-?inf(?:inity)?|#[a-z/0]+[!?]|#n/a|[0-9]+\.0+|[0-9](?:\.[0-9]+)?e\+[0-9]+"
NO_ATTRIBUTE = ("", "NA", "N/A", "NULL", "NaN", "\\N")
PLAIN_NUMBER = r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,18})?(?:e[-+][0-9]{2})?"
# A number as a spreadsheet shows it, such as $1,200 or 4,50 €.
AMOUNT = r"[$€£¥]? ?[+-]?(?:\d+|\d{1,3}(?:[.,\s]\d{3})+)(?:[.,]\d+)?(?:[eE][+-]\d+)?\s?[$€£¥%]?"
TRUTH = r"true|True|TRUE|false|False|FALSE"
LIST = r"[^|]{1,60}(?:\|[^|]{0,60})+"
FAR_MARKERS = (-9999, -999, -99, -9, 99, 999, 9999)
# Seconds or less since 1970, from 1973 on.
EPOCH = r"[1-9][0-9]{8,18}(?:\.[0-9]+)?"
DATE = r"(?:[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4})(?:[ T].*)?"
YEAR_LAST = r"[0-9]{1,2}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3})[-/. ][0-9]{4}(?: .*)?"
# A spreadsheet's days since 1900, from 1954 to 2064.
SERIAL_DAY = r"[2-5][0-9]{4}(?:\.[0-9]+)?"
UNSAVED_FORMULA = "#FORMULA!"


def matches(pattern: str, text: str) -> bool:
    """Tell whether the whole of the text matches."""
    return re.fullmatch(pattern, text) is not None


def most_match(pattern: str, cells: list[str]) -> bool:
    """Tell whether more than half of the cells match."""
    return 2 * sum(matches(pattern, cell) for cell in cells) > len(cells)


def clean(cell: str) -> str:
    """Return a cell trimmed and in NFC."""
    return unicodedata.normalize("NFC", cell.strip(BLANKS))


def is_rating_cell(cell: str) -> bool:
    """Tell whether a cell is a rating or says that there is none."""
    return matches(RATING, cell) or matches(UNRATED, cell)


def is_time_cell(cell: str) -> bool:
    return matches(EPOCH, cell) or matches(DATE, cell)
