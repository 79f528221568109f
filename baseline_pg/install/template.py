"""Fill in the @names@ of our SQL."""

import hashlib
import re
from dataclasses import dataclass

from baseline_pg.db.dialect import escaped, quote_schema
from baseline_pg.errors import InputError

DEFAULT_SCHEMA = "baseline"
ID_TYPES = ("text", "bigint", "uuid")
# For a function that keeps its plans. One that was made while a table was empty must still suit a large one.
_PLANNED_FOR_LOOKUPS = """SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan"""


@dataclass(frozen=True)
class Template:
    """The values that stand for the @names@ in our SQL."""

    schema: str = DEFAULT_SCHEMA
    user_id_type: str = "text"
    item_id_type: str = "text"

    def __post_init__(self) -> None:
        for id_type in (self.user_id_type, self.item_id_type):
            if id_type not in ID_TYPES:
                raise InputError(f"an id type must be one of {', '.join(ID_TYPES)}, not {id_type!r}")

    def render(self, text: str, **more: str) -> str:
        # Recommenders may share a session and a source table, so each names its own setting and triggers.
        instance = hashlib.sha256(self.schema.encode()).hexdigest()[:8]
        values = {
            "extschema": quote_schema(self.schema),
            "schema_name": "E'" + escaped(self.schema, "\\U{:08X}") + "'",
            "schema_in_text": escaped('"' + self.schema.replace('"', '""') + '"', "\\U{:08X}"),
            "user_id": self.user_id_type,
            "item_id": self.item_id_type,
            "bytewise": 'COLLATE "C"' if self.item_id_type == "text" else "",
            "collated": 'COLLATE "default"' if self.item_id_type == "text" else "",
            "user_collated": 'COLLATE "default"' if self.user_id_type == "text" else "",
            "setting": f"baseline_pg.in_{instance}",
            "trigger": f"baseline_pg_{instance}",
            "planned_for_lookups": _PLANNED_FOR_LOOKUPS,
            **more,
        }
        return re.sub(r"@(\w+)@", lambda found: values[found[1]], text)
