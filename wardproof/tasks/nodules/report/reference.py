"""How radiologists made the reference, and how well they agreed."""

from collections.abc import Iterator, Mapping

from wardproof.reports import blocks as b
from wardproof.reports import missing_intervals
from wardproof.reports.blocks import Block, ConsensusSummary, TextTable
from wardproof.reports.formatting import count, count_of, hundredths, percent, with_interval
from wardproof.schemas.ct.labels import NODULE, MarkAgreement, ScanReading

SET_ASIDE = {
    "calcified": "diffusely calcified",
    "too_few_readers": "accepted by too few readers",
    "too_small": "too small",
    "too_large": "too large",
}


def describe_rule(reading: ScanReading) -> str:
    """Say what made a finding a nodule: its size, and how many readers accepted it."""
    fewest, most = reading.readers_per_scan
    readers = count_of(most, "reader") if most else "readers"
    if fewest < most:
        readers = f"{fewest} to {readers}"
    votes = f"at least {reading.votes}" if reading.votes else "over half"
    smallest, largest = reading.sizes
    return f"{smallest:g} to {largest:g} mm, accepted by {votes} of a scan's {readers}"


def warnings(reading: ScanReading) -> Iterator[str]:
    """Yield the reasons to trust this reference less."""
    if reading.simulated:
        yield "Simulated readers. These labels rest on marks that no radiologist made."
    if reading.readers_per_scan[0] == 1:
        yield "Some scans had one reader only, so their nodules rest on no consensus."
    unblinded = reading.readers_who_saw_results
    if unblinded:
        yield (
            f"Not wholly blind: {count_of(unblinded, 'reader')} had seen radiology reports here, "
            "or results on this cohort."
        )


def _count_rows(reading: ScanReading) -> Iterator[tuple[str, str]]:
    yield "Scans that count", count(reading.scans)
    for reason, scans in reading.excluded.items():
        yield f"Scans excluded, {reason}", count(scans)
    yield "Nodules", f"{reading.findings[NODULE]:,}, of {describe_rule(reading)}"
    for kind, description in SET_ASIDE.items():
        if reading.findings.get(kind):
            yield f"Set aside, {description}", count(reading.findings[kind])


def _agreement_rows(reading: ScanReading) -> Iterator[tuple[str, str]]:
    agreement = reading.agreement
    if not agreement:
        return
    yield "A second reader marked it too", with_interval(agreement.detection, percent)
    yield "Two readers' sizes differ by, mm", with_interval(agreement.size_difference, hundredths)
    by_votes = [
        f"{count_of(votes, 'reader')}: {findings:,}"
        for votes, findings in agreement.findings_by_votes.items()
    ]
    if by_votes:
        yield "Findings marked by", "; ".join(by_votes)
    for question in reading.form.questions:
        kappa = agreement.kappas[question.name]
        if kappa.value is not None:
            yield f"Fleiss' kappa: {question.label}", with_interval(kappa)
    estimates = [agreement.detection, agreement.size_difference, *agreement.kappas.values()]
    yield from missing_intervals.reason_rows(estimates)


def _pairs_table(agreement: MarkAgreement, names: Mapping[str, str]) -> TextTable:
    header = ["Readers", "Scans", "Both marked", "First only", "Second only", "Agreement"]
    rows = [
        [
            f"{names.get(pair.a, pair.a)} and {names.get(pair.b, pair.b)}",
            *map(count, (pair.scans, pair.both, pair.only_a, pair.only_b)),
            percent(pair.agreement),
        ]
        for pair in agreement.pairs
    ]
    return header, rows


def outcome_tables(reading: ScanReading, names: Mapping[str, str]) -> Iterator[Block]:
    """Yield the tables of what the readers marked, and how well they agreed.

    `names` gives a reader's name to show in place of their letter.
    """
    rows = [*_count_rows(reading), *_agreement_rows(reading)]
    yield b.table(
        ["Of the readers' marks", "Count, or figure (95% interval)"],
        rows,
        text_columns=2,
        widths=(1, 1.5),
    )
    if reading.agreement and reading.agreement.pairs:
        yield b.table(*_pairs_table(reading.agreement, names), widths=(3,))


def summarise_consensus(
    reading: ScanReading, name: str, names: Mapping[str, str]
) -> ConsensusSummary:
    """Return what the terminal says of a label set that has just been frozen."""
    assert reading.agreement
    rows = [*_count_rows(reading), *_agreement_rows(reading)]
    lines = [f"Labels {name}", *(f"{label}: {value}" for label, value in rows)]
    return lines, _pairs_table(reading.agreement, names), list(warnings(reading))
