"""The words, patterns and limits by which a table is read. docs/loading.md lists them for users.

The patterns for cells are matched by both Python and DuckDB, so they keep to the syntax of RE2.
"""

import re
import unicodedata

MAX_LINE = 1_000_000
MAX_COLUMNS = 20_000
MAX_ID_BYTES = 1_000  # Two ids must fit in one entry of a PostgreSQL index.
MAX_RATING = 1e100
HEAD_ROWS = 200

# Cells

BLANKS = " \t\n\r\v\f\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"
NUMBER = r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
RATING = rf"(?i)({NUMBER})(?: ?stars?| *[-–—:=(] *[^-+.0-9 ].*)?"
# What a spreadsheet makes of 4.5 where a point separates days from months.
DAY_AND_MONTH = r"(?i)[0-9]+-(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:-[0-9]+)?"
THOUSANDS = r"[+-]?[1-9][0-9]{0,2},[0-9]{3}"
_NOT_SEEN = (
    r"(?:not|never|(?:have|has|did)n['’]?t) (?:yet )?"
    r"(?:seen?|saw|watch(?:ed)?|rated?|read|heard?|listen(?:ed)?|play(?:ed)?|try|tried|applicable)"
    r"|un(?:seen|rated|watched|read)|no (?:rating|opinion|answer)"
)
UNRATED = rf"(?i)|#?n/?a|n\.a\.|<na>|null|none|nan|\\N|\?|[-–—]+|(?:.*[ (])?(?:{_NOT_SEEN})\b.*"
DAMAGED_ID = r"(?i)n/?a|null|nan|-?inf(?:inity)?|#[a-z/0]+[!?]|#n/a|[0-9]+\.0+|[0-9](?:\.[0-9]+)?e\+[0-9]+"
NO_ATTRIBUTE = ("", "NA", "N/A", "NULL", "NaN", "\\N")
PLAIN_NUMBER = r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,18})?(?:e[-+][0-9]{2})?"
TRUTH = r"true|True|TRUE|false|False|FALSE"
LIST = r"[^|]{1,60}(?:\|[^|]{0,60})+"
FAR_MARKERS = (-9999, -999, -99, -9, 99, 999, 9999)

# Names

_USER = (
    "user|person|critic|viewer|rater|reviewer|respondent|participant|friend|customer|member|student"
    "|reader|listener|player|judge|voter|profile"
)
_ITEM = (
    "item|movie|film|episode|show|series|book|album|song|track|artist|product|game|anime|joke"
    "|restaurant|business|place|recipe|beer|wine|course|article|video"
)
_ID = "id|uuid|key|code|number|num|no|nr"

NAME_PART = r"(?:your)?(?:first|last|sur)name"

ROLES = {
    "user": (
        rf"(?:{_USER})(?:{_ID})|uid",
        rf"(?:{_USER})(?:s?name)?",
        r"(?:.*your)?(?:full|nick)?name|whoareyou|users|critics|people|viewers",
        NAME_PART,
        r"(?:your)?email(?:address)?",
    ),
    "item": (
        rf"(?:{_ITEM})(?:{_ID})|iid|isbn|asin|sku|imdbid",
        _ITEM,
        rf"(?:{_ITEM})?title|(?:{_ITEM})name|items|movies|films",
    ),
    "title": (rf"(?:{_ITEM})?title|(?:{_ITEM})name", _ITEM),
    "rating": (
        r"ratings?",
        rf"(?:{_USER}|{_ITEM}|my|your|star|review)(?:rating|score)|rating(?:value|score|outof.*|\d+)",
        r"score|stars",
        r"rate|grade|vote|value|overall",
    ),
    "time": (
        r"timestamp|ratedat|ratedon|(?:rating|review)(?:date|time)|daterated|unix(?:review)?time",
        r"datetime|date|updatedat|completiontime",
        r"time|ts|createdat|submittedat|starttime",
    ),
}
"""For each role, the names of a column that plays it, best first, as `simplified` spells them."""

ROW_NUMBER = r"|id|index|row|rowid|rownumber|no|nr|number|x|responseid"
DESCRIPTION = r"age|(?:release|birth)?year|runtime|duration|price|zip(?:code)?|postcode|phone(?:number)?"
UNNAMED = r"Unnamed: \d+|__index_level_\d+__"

_STATISTIC = "(?:sub)?totals?|sum|averages?|avg|means?|median|count|std|stdev|overall|bias"
_QUALIFIER = f"{_USER}|{_ITEM}|ratings?|score|grand|global|raw|row|column|col|of|per|by"
TOTAL = (
    rf"(?i)All|(?:#|n|num|number)[ _.]+(?:of )?(?:ratings|rated|votes)"
    rf"|(?:(?:{_QUALIFIER}|{_STATISTIC})[ _.-]*)*(?:{_STATISTIC})(?:[ _.-]*(?:{_QUALIFIER}))*"
    r"(?: ?\(.*[^0-9]\))?[:.]?"
)


def matches(pattern: str, text: str) -> bool:
    """Tell whether the whole of the text matches."""
    return re.fullmatch(pattern, text) is not None


def clean(cell: str) -> str:
    """Return a cell trimmed and in NFC."""
    return unicodedata.normalize("NFC", cell.strip(BLANKS))


def simplified(name: str) -> str:
    """Return a column's name without case, spacing, punctuation or a closing remark in parentheses."""
    return re.sub(r"\((?!\d{4}\))[^()]*\)$|[\W_]", "", name.casefold())


def is_rating_cell(cell: str) -> bool:
    """Tell whether a cell is a rating or says that there is none."""
    return matches(RATING, cell) or matches(UNRATED, cell)


def rank(role: str, name: str) -> int | None:
    """Return how well a column's name fits a role: 0 is best, and None is not at all."""
    simple = simplified(name)
    return next((n for n, pattern in enumerate(ROLES[role]) if matches(pattern, simple)), None)


def is_form(names: list[str]) -> bool:
    """Tell whether a header is that of a form's responses, which records when each was sent."""
    return any(simplified(name) in ("timestamp", "completiontime", "submittedat") for name in names)
