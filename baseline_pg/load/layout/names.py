"""The names by which a column says what it holds."""

import re

from baseline_pg.load.patterns import matches

USER = (
    "user|person|critic|viewer|rater|reviewer|respondent|participant|friend|customer|member|student"
    "|reader|listener|player|judge|voter|profile"
)
ITEM = (
    "item|movie|film|episode|show|series|book|album|song|track|artist|product|game|anime|joke"
    "|restaurant|business|place|recipe|beer|wine|course|article|video"
)
_ID = "id|uuid|key|code|number|num|no|nr"

NAME_PART = r"(?:your)?(?:first|last|sur)name"

ROLES = {
    "user": (
        rf"(?:{USER})(?:{_ID})|uid",
        rf"(?:{USER})(?:s?name)?",
        r"(?:.*your)?(?:full|nick)?name|whoareyou|users|critics|people|viewers",
        NAME_PART,
        r"(?:your)?email(?:address)?",
        rf"(?:visitor|shopper|buyer)(?:{_ID})?",
    ),
    "item": (
        rf"(?:{ITEM})(?:{_ID})|iid|isbn|asin|sku|imdbid",
        ITEM,
        rf"(?:{ITEM})?title|(?:{ITEM})name|items|movies|films",
        r"stockcode",
    ),
    "title": (rf"(?:{ITEM})?title|(?:{ITEM})name", ITEM),
    "rating": (
        r"ratings?",
        rf"(?:{USER}|{ITEM}|my|your|star|review)(?:rating|score)|rating(?:value|score|outof.*|\d+)",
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

_EVENT = "order|invoice|purchase?|transaction|event|click|view|play|listen|watch|visit|like?"
EVENT_TIME = rf"(?:{_EVENT})(?:ed)?(?:at|on|date|time|datetime|timestamp)"
WEIGHT = r"weight|quantity|qty|units|tally|.*count|plays|views|clicks|listens|purchases|hours.*|minutes.*"
LIKE_A_RATING = r".*(?:rating|score|stars|scale|grade|points).*"
LIKE_A_DATE = r"date.*|.*(?:date|day|time|since|until)|.*(?:added|created|updated|released?|published)(?:at|on)?"
# Ids that stand for the row itself, or for a group of one user's rows.
ID_OF_THE_ROW = rf"(?:review|rating|response|submission|row|record|session|{_EVENT})?(?:{_ID})"
LINK = r".*(?:uri|url)|const"


def simplified(name: str) -> str:
    """Return a name without case, spacing, punctuation, a closing remark in parentheses, or RecBole's `:type`."""
    return re.sub(r"\((?!\d{4}\))[^()]*\)$|:(?:token|float)(?:_seq)?$|[\W_]", "", name.casefold())


def is_called(pattern: str, name: str) -> bool:
    return matches(pattern, simplified(name))


def is_id(name: str) -> bool:
    """Tell whether a name ends in the word id, as listing_id and listingId do, and paid does not."""
    return matches(r"(?s).*(?:(?:^|[\W_])(?i:u?u?id)|[a-z](?:Id|ID))(?::token)?", name)


def rank(role: str, name: str) -> int | None:
    """Return how well a column's name fits a role: 0 is best, and None is not at all."""
    simple = simplified(name)
    return next((n for n, pattern in enumerate(ROLES[role]) if matches(pattern, simple)), None)
