"""What an error may call a file. Its own name could be a patient's, so that too is allow-listed."""

import re
from collections.abc import Sequence
from pathlib import Path

from wardproof.files.tables.text_files import File

_PLAIN = re.compile(
    r"[a-z]?|((icu|itu|adt|e?mar|ehr|my|all|raw|new|wide|long|part|data|export|extract|sheet|table"
    r"|stay|encounter|admission|visit|patient|person|demographic|transfer|death|care|site|cdm"
    r"|source|vital|sign|flowsheet|chart|event|lab|laboratory|result|measurement|observation|item"
    r"|gas|input|output|urine|drug|med|medication|antibiotic|abx|infusion|vasopressor|pressor"
    r"|prescription|order|admin|administration|exposure|blood|culture|micro|microbiology|specimen"
    r"|diagnos[ei]|icd|dx|condition|procedure|occurrence|detail|concept|code|score|model|log"
    r"|incumbent|map|mapping|draft|csv|tsv|txt|psv|gz|xls[xm]?|parquet|ya?ml)s?){1,3}"
)


def shown(name: str, otherwise: str) -> str:
    """Return a file's or sheet's name if it is all common words, with two digits at most."""
    words = re.split(r"[\W_]+", re.sub(r"\d", " ", name.lower(), count=2))
    return name if all(map(_PLAIN.fullmatch, words)) else otherwise


def numbered(paths: Sequence[Path], name: str, sheet: str | None = None) -> list[File]:
    """Name the files of one table by their order."""
    if len(paths) == 1:
        return [File(paths[0], name, sheet)]
    return [
        File(path, f"{name} (file {n} of {len(paths)}, in order of name)", sheet)
        for n, path in enumerate(paths, 1)
    ]
