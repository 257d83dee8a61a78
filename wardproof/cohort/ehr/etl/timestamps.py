"""Turn the times that a table writes into instants, and say what is wrong with one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wardproof.files.duckdb import Database, literal
from wardproof.files.tables.cells import YEAR_LAST
from wardproof.schemas.ehr.events import DAY, HOUR
from wardproof.schemas.ehr.mapping import Spelling

UNORDERED = (
    "the date could be day-first or month-first. Say which in the mapping, as "
    "`dates: day-first` or `dates: month-first`"
)
NO_TIME = (
    "not a date and time, or not in the order that `dates` gives. Write it as 2024-03-31 14:05"
)
NO_ZONE = (
    "the time needs a time zone, for hours to be counted across a change of the clocks. Add "
    "the hospital's to the mapping, such as `timezone: America/New_York`, or UTC"
)


@dataclass(frozen=True)
class Clock:
    """Each method takes the SQL of a `time_of`, and gives SQL.

    With no `zone`, either every time of day has an offset, and `shift` is the one to use for bare
    dates; or none has, and they are taken `as_written`.
    """

    zone: str | None = None
    local_zone: str | None = None  # the hospital's, where a table is written in another
    dates: str | None = None
    shift: int | None = None
    as_written: bool = False
    iso_only: bool = False  # a quick first try, which finds any other spelling unordered

    def within(self, table: Spelling) -> "Clock":
        return replace(self, zone=table.timezone or self.zone, dates=table.dates or self.dates)

    def parsed(self, column: str) -> str:
        if self.iso_only:
            return f"iso_time_of({column})"
        return f"time_of(cell({column}), {literal(self.dates)})"

    def instant(self, t: str, later: str = "0") -> str:
        """A time that the clocks repeat is taken as the later, and one they skip moves on."""
        wall = f"({t}.wall + {later})"
        if not self.zone:
            return f"({wall} - coalesce({t}.shift, {self.shift or 0}))"
        zoned = f"epoch(timezone({literal(self.zone)}, make_timestamp(({wall} * 1e6)::BIGINT)))"
        return f"(CASE WHEN {t}.shift IS NULL THEN {zoned} ELSE {wall} - {t}.shift END)"

    def latest(self, t: str) -> str:
        """A bare date could mean any time up to that day's end."""
        return self.instant(t, f"if({t}.timed, 0, {DAY - 1})")

    def local(self, t: str) -> str:
        """Return what the hospital's clocks read."""
        if not (zone := self.local_zone or self.zone):
            return f"{t}.wall"
        there = f"epoch(timezone({literal(zone)}, to_timestamp({self.instant(t)})))"
        own = f"{t}.shift IS NULL" if zone == self.zone else f"NOT {t}.timed"
        return f"(CASE WHEN {own} THEN {t}.wall ELSE {there} END)"

    def is_midnight(self, t: str) -> str:
        return f"({t}.timed AND ({t}.wall % {DAY} = 0 OR {self.local(t)} % {DAY} = 0))"

    def unsure(self, t: str) -> str:
        """Say if the time lies in an hour that the clocks skip or repeat."""
        if not self.zone:
            return "false"
        before, at, after = (self.instant(t, str(x)) for x in (-HOUR, 0, HOUR))
        near = f"{t}.shift IS NULL AND {t}.timed AND {t}.wall % {DAY} < {4 * HOUR}"
        return f"(CASE WHEN {near} THEN {at} - {before} > {HOUR} OR {after} = {at} ELSE false END)"

    def faults(self, t: str) -> dict[str, str]:
        """Return the SQL that detects each fault, by its message."""
        faults = {UNORDERED: f"{t}.unordered", NO_TIME: f"{t} IS NOT NULL AND {t}.wall IS NULL"}
        if not self.zone:
            written = "IS NOT NULL" if self.as_written else "IS NULL"
            faults[NO_ZONE] = f"{t}.timed AND {t}.shift {written}"
        return faults


def date_order(db: Database, view: str, columns: Sequence[str]) -> str | None:
    """Return the order that a table's own dates prove, as 25/03/2024 does."""
    texts = ", ".join(f'tidy("{x}")' for x in columns)
    ((first, second),) = db.run(f"""
        SELECT max(try_cast(d.a AS INT)) > 12, max(try_cast(d.b AS INT)) > 12
        FROM (SELECT regexp_extract(unnest([{texts}]), '{YEAR_LAST}', ['a', 'b']) AS d
            FROM {view})""")
    return None if first == second else "day-first" if first else "month-first"
