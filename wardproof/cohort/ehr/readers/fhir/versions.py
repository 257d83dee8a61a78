"""Decide which version of each resource stands, where a folder holds several exports."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from wardproof.cohort.ehr.readers.fhir.elements import ELEMENTS
from wardproof.cohort.ehr.readers.fhir.files import NdjsonFiles, json_lines
from wardproof.cohort.ehr.reasons import Reason
from wardproof.files.duckdb import Database, literals
from wardproof.files.tables.large import ROWS_IN_A_FILE, LargeTable
from wardproof.files.tables.text_files import TableFile, open_text
from wardproof.schemas.errors import InputError

_MAX_MANIFEST_SIZE = 2**24
_CORRECTED = 3
# A record moves on through these statuses, and seldom back. Any other comes before them.
_PROGRESS = {
    1: ("preliminary", "in-progress", "active", "on-hold", "partial"),
    2: ("final", "finished", "completed", "stopped"),
    _CORRECTED: ("amended", "corrected", "appended"),
    4: ("cancelled", "not-done", "entered-in-error"),
}
# What may show that one version is later, best first. Each counts only if every version has it.
_EVIDENCE = ("updated", "version", "exported", "issued", "progress")


class Versions:
    """Works out which resources a later version or a deletion has done away with.

    `dropped` is a table of those resources: `n`, and the `Reason`, as `drop_reason`. `guessed`
    counts the resources for which only the order of the files' names decided it.
    """

    def __init__(
        self, db: Database, source: Path, files: NdjsonFiles, raw: Mapping[str, LargeTable]
    ) -> None:
        self._db = db
        self._raw = raw
        self.guessed = 0
        self._listing = db.view(f"""
            SELECT * FROM {files.listing} JOIN {_export_table(db, source, files)}
            ON file = n // {ROWS_IN_A_FILE}""")
        self.dropped = db.load({"n": "int64", "drop_reason": "string"}, [])
        repeated = db.materialise(f"""
            SELECT kind, id FROM {files.listing} WHERE id IS NOT NULL
            AND kind IN {literals(ELEMENTS)} AND kind NOT IN ('Bundle', 'OperationOutcome')
            GROUP BY ALL HAVING count(*) > 1""")
        self._superseded = db.load({"n": "int64"}, [])
        for (kind,) in db.run(f"SELECT DISTINCT kind FROM {repeated}"):
            self._drop_old_versions(kind, repeated)
        self.deletions = self._read_deletions()
        self._drop_deleted()

    def _drop_old_versions(self, kind: str, repeated: str) -> None:
        """Keep the last version, and of a result also those that clinicians saw before it."""
        db = self._db
        elements = ELEMENTS[kind]
        db.reading = self._raw[kind].place
        status = "status" if "status" in elements else "''"
        progress_cases = " ".join(
            f"WHEN {status} IN {literals(statuses)} THEN {step}"
            for step, statuses in _PROGRESS.items()
        )
        issued = "NULL::TIMESTAMPTZ"
        about = "NULL"  # a hash of what a result is of, which stays the same when it is corrected
        if kind == "Observation":
            issued = "instant_of(issued)"
            about = (
                "if(valueQuantity.value IS NULL OR withdrawn(status), NULL, hash(subject.reference,"
                " code, unit_of(valueQuantity), specimen, effectiveDateTime, effectiveInstant, "
                "effectivePeriod))"
            )
        content = ", ".join(f't."{name}"' for name in elements)
        shared_evidence = ", ".join(
            f"if(bool_and({name} IS NOT NULL) OVER (PARTITION BY id), {name}, NULL)"
            for name in _EVIDENCE
        )
        ranked = db.materialise(f"""
            WITH versions AS (
                SELECT l.*, {issued} AS issued, CASE {progress_cases} ELSE 0 END AS progress,
                    {about} AS about, hash(to_json(row({content}))) AS content
                FROM {self._raw[kind].view} t JOIN {self._listing} l USING (n)
                SEMI JOIN {repeated} r ON r.id = l.id AND r.kind = l.kind),
            judged AS (SELECT *, row({shared_evidence}) AS evidence FROM versions)
            SELECT *, row_number() OVER latest AS age,
                first_value(struct_pack(content, evidence, issued, about, progress))
                    OVER latest AS last,
                lag(issued) OVER latest AS next_issued
            FROM judged
            WINDOW latest AS (PARTITION BY id ORDER BY evidence DESC, place DESC, n DESC)
            """)
        seen_by_clinicians = (
            "about = last.about AND issued < least(last.issued, next_issued) "
            f"AND (progress < last.progress OR last.progress = {_CORRECTED})"
        )
        db.run(f"""
            INSERT INTO {self._superseded} SELECT n FROM {ranked} WHERE age > 1;
            INSERT INTO {self.dropped}
            SELECT n, if(content = last.content, '{Reason.COPY}', '{Reason.OLD_VERSION}')
            FROM {ranked} WHERE age > 1 AND ({seen_by_clinicians}) IS NOT TRUE""")
        self.guessed += db.run(f"""
            SELECT count(DISTINCT id) FROM {ranked}
            WHERE content <> last.content AND evidence IS NOT DISTINCT FROM last.evidence""")[0][0]

    def _read_deletions(self) -> str:
        """Return a table of what the Bundles delete: `kind` and `id`, and when that was."""
        db = self._db
        bundles = self._raw["Bundle"]
        db.reading = bundles.place
        entries = db.materialise(f"""
            SELECT n, entry.resource IS NOT NULL AS holds,
                entry.request.method = 'DELETE' AS deletes,
                regexp_extract(entry.request.url, '([A-Za-z]+)/([^/?]+)(?:/_history/[^/]*)?$',
                    ['kind', 'id']) AS gone,
                contains(entry.request.url, '?') AS searches, folder, place, counted, exported,
                coalesce(instant_of(entry.response.lastModified), instant_of(timestamp), l.updated)
                    AS deleted
            FROM (SELECT n, timestamp, unnest(entry) AS entry FROM {bundles.view})
            JOIN {self._listing} l USING (n)""")
        faults = {
            "holds": "a Bundle that holds resources. Write each resource on a line of its own",
            "deletes AND (searches OR coalesce(gone.id, '') = '')": "a deletion that names no "
            "resource. Give its url as the kind and the id, such as Observation/123",
        }
        for condition, fault in faults.items():
            if faulty := db.first(f"SELECT n FROM {entries} WHERE {condition} ORDER BY n"):
                raise InputError(f"{bundles.locate(faulty[0])}: {fault}.")
        return db.view(f"SELECT gone.kind, gone.id, * FROM {entries} WHERE deletes")

    def _drop_deleted(self) -> None:
        """Drop each deleted resource, unless its last version is shown to have come back later."""
        db = self._db
        judged = db.materialise(f"""
            SELECT l.kind, l.id, bool_and(coalesce(timed, by_name)) AS back,
                bool_or(timed IS NULL) AS guessed
            FROM (FROM {self._listing} ANTI JOIN {self._superseded} USING (n)) l
            JOIN {self.deletions} d USING (kind, id), LATERAL (SELECT
                coalesce(l.updated > d.deleted,
                    if(l.folder = d.folder, NULL, l.exported > d.exported),
                    l.updated > d.exported) AS timed,
                l.counted AND d.counted AND l.folder <> d.folder AND l.place > d.place AS by_name)
            GROUP BY ALL""")
        self.guessed += db.run(f"SELECT count(*) FROM {judged} WHERE back AND guessed")[0][0]
        db.run(f"""
            INSERT INTO {self.dropped}
            SELECT n, if(n IN (FROM {self._superseded}), '{Reason.OLD_VERSION}', '{Reason.DELETED}')
            FROM {self._listing} JOIN {judged} USING (kind, id)
            WHERE NOT back AND n NOT IN (SELECT n FROM {self.dropped})""")


def _export_table(db: Database, source: Path, files: NdjsonFiles) -> str:
    """Return a table of each file's `folder`, its `place` by name, and when it was `exported`.

    `counted` is true if the folder's name starts with a number, as SMART Fetch's do.
    """
    folders = [_export_folder(file.path, source) for file in files.files]
    times = {folder: _transaction_time(folder) for folder in set(folders) if source.is_dir()}
    keys = [
        (_natural_sort_key(folder), _natural_sort_key(file.path))
        for folder, file in zip(folders, files.files, strict=True)
    ]
    ranks = {key: rank for rank, key in enumerate(sorted(keys))}
    rows = []
    for index, (folder, key) in enumerate(zip(folders, keys, strict=True)):
        counted = bool(re.match(r"\d+(?![^\W_])", folder.name))
        rows.append((index, str(folder), ranks[key], counted, times.get(folder)))
    types = {"file": "int64", "folder": "string", "place": "int64", "counted": "bool"}
    table = db.load(types | {"exported": "string"}, rows)
    return db.materialise(f"SELECT * REPLACE (instant_of(exported) AS exported) FROM {table}")


def _export_folder(path: Path, source: Path) -> Path:
    """Return the folder of a file's export. A subfolder named `deleted` is part of its parent's."""
    folder = path.parent
    return folder.parent if folder.name.lower() == "deleted" and folder != source else folder


def _natural_sort_key(path: Path) -> str:
    """Return a key that sorts 9 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), "\0".join(path.parts))


def _transaction_time(folder: Path) -> str | None:
    """Return the time of the folder's one export, from SMART's log or the server's manifest."""
    details = []
    log = folder / "log.ndjson"
    if log.is_file():
        details += [
            event.get("eventDetail") for _, event in json_lines(TableFile(log, "log.ndjson"))
        ]
    manifest = folder / "manifest.json"
    if manifest.is_file():
        with open_text(TableFile(manifest, "manifest.json")) as text:
            try:
                details.append(json.loads(text.read(_MAX_MANIFEST_SIZE)))
            except (ValueError, RecursionError):
                raise InputError(
                    "manifest.json is not JSON. Copy it again, or remove it."
                ) from None
    stated = (detail.get("transactionTime") for detail in details if isinstance(detail, dict))
    times = {time for time in stated if isinstance(time, str) and time.isascii()}
    return times.pop() if len(times) == 1 else None
