"""List what had no effect on an import: files that were not read, and words of filters."""

from collections.abc import Collection, Iterator
from pathlib import Path

from wardproof.cohort.ehr.masking import masked
from wardproof.cohort.ehr.readers.base import Export, Feed, StayFeed
from wardproof.files.folders import entries_under

_MOST_SHOWN = 60


def files_passed_over(source: Path, read: Collection[Path]) -> list[str]:
    """Return the name of each file that is not among `read`, from the export's folder down."""
    if not source.is_dir():
        return []
    known = {path.resolve() for path in read}
    return ["/".join(x.names) for x in entries_under(source) if Path(x.path).resolve() not in known]


def note_on(names: list[str]) -> list[str]:
    """Return lines for the analyst's terminal."""
    if not names:
        return []
    shown = masked(names)[:_MOST_SHOWN]
    more = f", and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    return [f"Files passed over, because nothing reads them: {', '.join(shown)}{more}."]


def unmatched_filters(export: Export) -> Iterator[str]:
    """Yield a line for each filter with a word that no row has, which may be misspelt."""
    tables: list[StayFeed | Feed] = [export.stays, *(x for _, x in export.facts), *export.feeds]
    for table in tables:
        for rule in (x for x in table.filters if x.unmatched):
            words = ", ".join(f'"{x}"' for x in masked(rule.unmatched)[:_MOST_SHOWN])
            yield f"Warning: no row of {table.name} has these words of `{rule.label}`: {words}."
