"""Decides the layout of a table of ratings, and which column plays which role."""

from dataclasses import dataclass

from baseline_pg.errors import InputError
from baseline_pg.load.reading import rules
from baseline_pg.load.reading.grid import Row
from baseline_pg.load.reading.options import ITEMS_IN_ROWS, LONG, USERS_IN_ROWS, Column, Options, several
from baseline_pg.load.reading.table import Table
from baseline_pg.load.reading.workspace import Workspace
from baseline_pg.words import listed, option

_BY_POSITION = ("user", "item", "rating", "time")


def _ask_layout() -> str:
    return (
        f"If it is a matrix, pass {option('layout', 'users-in-rows')} or {option('layout', 'items-in-rows')}. "
        f"If it has one rating a row, name the columns with {option('user')}, {option('item')} and {option('rating')}."
    )


@dataclass(frozen=True)
class Plan:
    layout: str
    roles: dict[str, list[int]]
    """The columns of each role that has any. Only a user may have several."""
    others: list[int]
    """The columns that have no role and are not ignored."""


def is_header(head: list[Row], options: Options) -> bool:
    """Tell a header from a first rating, by the cell where the rating would be."""
    first, *rest = (row.cells for row in head)
    given = [column for columns in _given(options).values() for column in columns]
    if options.is_matrix or not all(str(c).isdecimal() for c in given):
        return True
    at = int(options.rating or 3) - 1
    if not 0 <= at < len(first) or not rules.is_rating_cell(first[at]):
        return True
    if options.layout or options.rating:
        return False
    # A matrix whose items have numbers for names, such as 1917.
    if not first[0] or any(rules.rank(role, first[0]) is not None for role in _BY_POSITION):
        return True
    below = [cells[1] for cells in rest if len(cells) > 1]
    return len(below) > 1 and not rules.is_rating_cell(first[1]) and all(map(rules.is_rating_cell, below))


def decide(work: Workspace, table: Table, options: Options) -> Plan:
    """Give the columns their roles: first as the options say, then by name, or with no header by position."""
    roles = {role: [table.find(role, c) for c in columns] for role, columns in _given(options).items()}
    ignored = roles.pop("ignore", [])
    free = [n for n in range(len(table.names)) if not any(n in taken for taken in (ignored, *roles.values()))]
    if table.has_header:
        layout = options.layout or _layout(table, roles, free)
        wanted = {
            LONG: ["user", "item", "rating", "title", "time"],
            USERS_IN_ROWS: [] if options.number_rows else ["user"],
            ITEMS_IN_ROWS: ["title"] if options.number_rows else ["item", "title"],
        }[layout]
        if layout == LONG and "item" not in roles and (found := _bare_item_id(table, free)):
            roles["item"], free = found, [n for n in free if n not in found]
        for role in wanted:
            if role not in roles and (found := named_for(role, table, free)):
                roles[role] = found
                free = [n for n in free if n not in found]
    else:
        layout = LONG
        _assume_positions(work, table, roles, free)
    if layout == LONG:
        _check_long(table, roles)
    elif misfits := roles.keys() & {"rating", "item" if layout == USERS_IN_ROWS else "user"}:
        raise InputError(f"{option(min(misfits))} does not apply to {option('layout', layout)}.")
    return Plan(layout, roles, free)


def named_for(role: str, table: Table, columns: list[int]) -> list[int]:
    """Return the column whose name fits a role best, or the two that hold first and last names."""
    ranks = {n: rank for n in columns if (rank := rules.rank(role, table.names[n])) is not None}
    ranks = {n: rank for n, rank in ranks.items() if table.values(n)} or ranks
    best = [n for n, rank in ranks.items() if rank == min(ranks.values())]
    names = [table.names[n] for n in best]
    if len(best) > 1 and not all(rules.matches(rules.NAME_PART, rules.simplified(name)) for name in names):
        raise InputError(f"The {role} could be in any of {listed(names)}. Give --{role} a name or a position.")
    return best


def _bare_item_id(table: Table, free: list[int]) -> list[int]:
    """Return a column called just "id" if it goes with the titles, and does not number rows or users."""
    titles = named_for("item", table, free)
    for n in free:
        if rules.simplified(table.names[n]) == "id" and titles and rules.rank("item", table.names[titles[0]]):
            pairs = [(row.cells[n], row.cells[titles[0]]) for row in table.sample if not table.is_ragged(row)]
            if len(dict(pairs)) == len(set(pairs)) < len(pairs) * 0.9:
                return [n]
    return []


def _given(options: Options) -> dict[str, list[Column]]:
    roles = (*rules.ROLES, "ignore")
    return {role: columns for role in roles if (columns := several(getattr(options, role)))}


def _layout(table: Table, roles: dict[str, list[int]], free: list[int]) -> str:
    def has(role: str) -> bool:
        names = (table.names[n] for n in free if not rules.matches(rules.TOTAL, table.names[n]))
        return role in roles or any(rules.rank(role, name) is not None for name in names)

    if has("rating") or (has("user") and has("item")):
        return LONG
    if has("item"):
        return ITEMS_IN_ROWS
    if has("user") or rules.is_form(table.names):
        return USERS_IN_ROWS
    raise InputError(f"The header does not tell how the ratings are laid out. {table.describe()} {_ask_layout()}")


def _assume_positions(work: Workspace, table: Table, roles: dict[str, list[int]], free: list[int]) -> None:
    open_roles = [role for role in _BY_POSITION if role not in roles]
    if open_roles in ([], ["time"]):
        return
    assumed = {role: [column] for role, column in zip(open_roles, free, strict=False)}
    last = table.values(assumed["time"][0]) if "time" in assumed else []
    if len(free) > len(open_roles) or (last and all(len(cell) < 4 for cell in last)):
        raise InputError(
            f"The columns cannot be told apart. {table.describe()} "
            f"Give their positions with {option('user')}, {option('item')} and {option('rating')}; "
            f"a matrix needs a header and {option('layout')}."
        )
    roles.update(assumed)
    samples = (f"{role} ({listed([*dict.fromkeys(table.values(n))], 3)})" for role, [n] in assumed.items())
    work.notes.append(f"There is no header, so the columns were assumed to be {', '.join(samples)}.")


def _check_long(table: Table, roles: dict[str, list[int]]) -> None:
    for role in ("user", "item", "rating"):
        if role not in roles:
            raise InputError(f"No column was found for the {role}. {table.describe()} {_ask_layout()}")
    columns = [*roles["user"], *roles["item"], *roles["rating"]]
    if len(set(columns)) < len(columns):
        raise InputError(f"{option('user')}, {option('item')} and {option('rating')} must be different columns.")
