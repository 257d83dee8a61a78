"""A challenge entry's output: a `.psv` file of risks and alerts for each stay."""

from collections.abc import Iterable, Iterator

from wardproof.schemas.variables import ALERT, RISK
from wardproof.tables.psv import OnError, read_tables
from wardproof.tables.sources import SourceFile
from wardproof.vendor_adapters.ledger import StayAnswer


def challenge_answers(
    files: Iterable[SourceFile], on_error: OnError
) -> Iterator[tuple[SourceFile, StayAnswer]]:
    tables = read_tables(files, [RISK, ALERT], on_error=on_error)
    for file, start, length in zip(tables.files, tables.starts, tables.lengths, strict=True):
        risk, alert = (tables.columns[name][start : start + length] for name in (RISK, ALERT))
        yield file, StayAnswer(file.stem, None, risk, alert)
