"""What a reader gives: views of text, whose columns are the same for every format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.measures import VOLUMES
from wardproof.files.duckdb import Database
from wardproof.files.tables.large import LargeTable
from wardproof.schemas.ehr.mapping import Holds, Spelling

IDS = ("patient", "encounter", "stay")
# What a row is about. `standard` lists its standard codes, such as loinc:8867-4, best first.
# `dropped` is a `Reason`, if the format itself says that the row does not count.
KEYS = ("code", "name", "standard", "unit", "route", "specimen", "action", "status", "dropped")
# Of a fluid, if the format says: its mL, whatever `value` holds; and true for a carrier or copy.
_FLUID = ("volume", "carrier")
EVENT_FIELDS = (
    *(*IDS, *KEYS, "time", "end", "available"),
    *("value", "text", "specimen_id", "weight", *_FLUID),
)
STAY_TIMES = ("icu_in", "icu_out", "hospital_in", "hospital_out", "death", "birth_date")
STAY_FIELDS = (*IDS, *STAY_TIMES, "age", "sex", "race", "outcome", "care_unit", "weight_kg")


@dataclass(frozen=True)
class Filter:
    """An `only` or `skip` of the mapping. `passes` is SQL, and no row has an `unmatched` word."""

    label: str
    passes: str
    unmatched: Sequence[str]

    @property
    def reason(self) -> str:
        return f"{Reason.LEFT_OUT} ({self.label})"


@dataclass(frozen=True)
class Feed:
    """Rows of events. `view` has `n` and the `EVENT_FIELDS`, of which `given` are not all null.

    In a `local` one, which the mapping lays out, a word that is not known is an error.
    """

    name: str
    view: str
    table: LargeTable
    given: frozenset[str]
    holds: Holds = "measurements"
    codes: Mapping[str, str] = field(default_factory=dict)
    spelling: Spelling = Spelling()  # noqa: RUF009 - it is frozen
    incumbent: str | None = None
    local: bool = False
    filters: Sequence[Filter] = ()
    orders_stand_in: bool = False  # nothing records what was given, so ordered vasopressors count


@dataclass(frozen=True)
class StayFeed:
    """`view` has `n`, the `STAY_FIELDS`, and `group_NAME` for each subgroup of the mapping.

    `units` says what a row's `care_unit` decides: nothing, for every row is an ICU stay; whether
    it is one, unless it has a `stay`; or the same, but a name that is not known is an error.
    A `local` one, which the mapping lays out, has `left_out` too: the first of its `filters` that
    the row fails.
    """

    view: str
    table: LargeTable
    name: str = "ICU stays"
    units: Literal["all", "choose", "insist"] = "all"
    spelling: Spelling = Spelling()  # noqa: RUF009 - it is frozen
    local: bool = False
    filters: Sequence[Filter] = ()


@dataclass(frozen=True)
class Export:
    """`facts` fill in what a stay's own row lacks, matched by encounter or by patient.

    `assumptions` counts what the reader had to assume, by a sentence that the report shows.
    """

    stays: StayFeed
    feeds: Sequence[Feed]
    facts: Sequence[tuple[str, StayFeed]] = ()
    assumptions: Mapping[str, int] = field(default_factory=dict)


def select(fields: Iterable[str], given: Mapping[str, str], source: str) -> str:
    """Return a query with each field, which is null where `given` has no SQL for it."""
    columns = ", ".join(f'({given.get(x, "NULL")})::VARCHAR AS "{x}"' for x in fields)
    return f"SELECT t.n AS n, {columns} FROM {source}"


def millilitres(amount: str, unit: str) -> str:
    """Return the SQL for an amount in mL, which is null if its unit is no volume."""
    factors = " ".join(f"WHEN '{x}' THEN {y}" for x, y in VOLUMES.items())
    return f"try_cast({amount} AS DOUBLE) * CASE lower({unit}) {factors} END"


def feed(
    db: Database, name: str, table: LargeTable, holds: Holds, rest: str = "", /, **given: str
) -> Feed:
    """Make a feed of a table, which `given` and the `rest` of the query know as `t`."""
    view = db.view(select(EVENT_FIELDS, given, f"{table.view} t {rest}"))
    return Feed(name, view, table, frozenset(given), holds)


def stay_feed(db: Database, table: LargeTable, rest: str, name: str, /, **given: str) -> StayFeed:
    return StayFeed(db.view(select(STAY_FIELDS, given, f"{table.view} t {rest}")), table, name)
