"""Load MIMIC-IV into DuckDB and build mimic-code's concepts: MIMIC_CODE EXPORT.

MIMIC_CODE is a checkout of MIT-LCP/mimic-code. As its own build does, this fills a database on
disk. It prints the number of septic stays.
"""

import re
import sys
import tempfile
from pathlib import Path

import duckdb

code, export = (Path(argument) for argument in sys.argv[1:])
settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
with (
    tempfile.TemporaryDirectory() as scratch,
    duckdb.connect(f"{scratch}/m.db", config=settings) as db,
):
    schema = (code / "mimic-iv/buildmimic/postgres/create.sql").read_text()
    db.execute(re.sub(r"(?<=TIMESTAMP)\(\d+\)|NOT NULL", "", schema))
    for path in sorted([*export.glob("hosp/*.csv.gz"), *export.glob("icu/*.csv.gz")]):
        table = f"mimiciv_{path.parent.name}.{path.name.partition('.')[0]}"
        db.execute(f"COPY {table} FROM '{path}' (HEADER, DELIM ',', QUOTE '\"', ESCAPE '\"')")
    db.execute("CREATE SCHEMA IF NOT EXISTS mimiciv_derived")
    concepts = code / "mimic-iv/concepts_duckdb"
    for name in re.findall(r"(?m)^\.read (\S+)", (concepts / "duckdb.sql").read_text()):
        db.execute((concepts / name).read_text())
    print(db.execute("SELECT count(*) FROM mimiciv_derived.sepsis3").fetchall()[0][0])
