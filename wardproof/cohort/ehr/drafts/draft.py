"""The draft: an export's layout, and its codes and words by frequency, with a guess at each."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wardproof.cohort.ehr.drafts.layout import guess_layout
from wardproof.cohort.ehr.drafts.listing import Lister
from wardproof.cohort.ehr.drafts.text import GUESS, Remarked, comment, yaml_lines
from wardproof.cohort.ehr.etl.build import opened, without_paths
from wardproof.cohort.ehr.etl.passed_over import files_passed_over
from wardproof.files.duckdb import open_database
from wardproof.schemas.ehr.import_summary import ExportFormat
from wardproof.schemas.ehr.mapping import ExportMapping

Settings = dict[str, Any]
_HEADER = (
    "A draft mapping. Check each line marked `guess`, and answer each that asks a question.",
    "A setting with no value is passed over. The manual's page on mappings explains the rest.",
    "This file quotes the export's headings, codes and words. Keep it as safe as the export.",
)
_FIRST = ("format", "timezone", "dates", "decimal", "stays", "patients", "encounters", "tables")
_TEMPLATE: dict[str, Settings] = {
    "stays": dict.fromkeys(("file", "patient", "icu_in", "icu_out", "birth_date", "sex")),
    "tables": {"labs": dict.fromkeys(("file", "patient", "time", "code", "value", "unit"))},
}
_WHICH_CULTURE = "which column names the culture? If all are of blood, fixed: {code: blood culture}"
_MOST_FILES = 300


def draft_mapping(
    source: Path, format: ExportFormat, start: ExportMapping
) -> tuple[str, list[str]]:
    """Return the text, and what is still to be settled. All that `start` says is kept."""
    settings = start.model_dump(mode="json", exclude_defaults=True)
    settings["format"] = format
    layout: Settings = {"tables": {}}
    points: list[str] = []
    if format == "tables" and not start.stays:
        with without_paths(), open_database() as db:
            source.stat()
            layout, unplaced = guess_layout(db, source)
        points += [
            f"{place}: its columns were not recognised. Add it if it matters." for place in unplaced
        ]
    scores = layout.pop("incumbents", {})
    guessed = {part: own for part, own in layout.items() if part not in settings}
    unread_columns, unnamed_cultures = _set_aside_blanks(guessed.get("tables", {}))
    settings = guessed | settings
    unread_files: list[str] = []
    if mapping := _usable(settings):
        with opened(source, format, mapping) as (db, export):
            points += Lister(db, mapping, settings).fill(export, confirmed=bool(start.stays))
            unread_files = files_passed_over(source, db.files_read)
    else:
        stays = _TEMPLATE["stays"] | settings.get("stays", {})
        settings |= {"stays": stays, "tables": settings.get("tables") or _TEMPLATE["tables"]}
        points.append("Name the files and columns, then draft again with --mapping to list codes.")
    for name, headings in unread_columns.items():
        settings["tables"][name]["columns"] |= {x: Remarked(None, "not read") for x in headings}
    for name, table in unnamed_cultures.items():
        settings["tables"][name] = _marked(table) | {"code": Remarked(None, _WHICH_CULTURE)}
        points.append(f"Say what was cultured, under `tables: {name}`.")
    for part in guessed:
        own = settings[part]
        settings[part] = (
            {x: _marked(y) for x, y in own.items()} if part == "tables" else _marked(own)
        )
    if not start.timezone and format != "mimic4":  # whose dates are shifted
        settings["timezone"] = Remarked(None, "the hospital's, such as America/New_York?")
        points.insert(0, "Give the hospital's timezone.")
    if scores and "incumbents" not in settings:
        asked = {"scale": Remarked(None, "of points, such as [0, 100]?"), "threshold": None}
        settings["incumbents"] = {name: _marked(own) | asked for name, own in scores.items()}
        points.append("Give the scale and threshold of the logged scores, or remove `incumbents`.")
    first = {x: settings[x] for x in _FIRST if x in settings}
    laid_out = {x.get("file") for x in (*scores.values(), *unnamed_cultures.values())}
    unread = _unread([x for x in unread_files if x not in laid_out])
    return "\n".join([*map(comment, _HEADER), *yaml_lines(first | settings), *unread, ""]), points


def _set_aside_blanks(tables: Settings) -> tuple[dict[str, list[str]], Settings]:
    """Take out what has no guess, so that the rest can be read: columns, and tables of cultures."""
    columns = {}
    for name, table in tables.items():
        if blank := [x for x, y in table.get("columns", {}).items() if not y]:
            columns[name] = blank
            table["columns"] = {x: y for x, y in table["columns"].items() if y}
    unnamed = [name for name, table in tables.items() if table.get("code", "") is None]
    return columns, {name: tables.pop(name) for name in unnamed}


def _usable(settings: Settings) -> ExportMapping | None:
    try:
        mapping = ExportMapping.model_validate(settings)
    except ValidationError:
        return None
    return mapping if mapping.format != "tables" or (mapping.stays and mapping.tables) else None


def _marked(table: Mapping[str, Any]) -> Settings:
    """Mark as a guess each setting that a heading suggested."""

    def marked(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return _marked(value)
        certain = name in ("file", "sheet") or value is None or isinstance(value, Remarked)
        return value if certain else Remarked(value, GUESS)

    return {name: marked(name, value) for name, value in table.items()}


def _unread(files: list[str]) -> Iterator[str]:
    if files:
        yield comment("Nothing reads these files:")
        yield from (comment(f"  {name}") for name in files[:_MOST_FILES])
    if len(files) > _MOST_FILES:
        yield comment(f"  and {len(files) - _MOST_FILES:,} more")
