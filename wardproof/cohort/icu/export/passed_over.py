"""List the files of an export that were not read."""

from collections.abc import Collection
from pathlib import Path

from wardproof.cohort.icu.masking import masked
from wardproof.tables.folders import entries_under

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
