"""How radiologists made the reference, and how well they agreed."""

from collections.abc import Iterator, Mapping

from wardproof.reports import blocks as b
from wardproof.reports import missing_intervals
from wardproof.reports.blocks import Block, ConsensusSummary, TextTable
from wardproof.reports.formatting import count, counted, hundredths, in_line, percent
from wardproof.schemas.ct.labels import NODULE, MarkAgreement, ScanReading

SET_ASIDE = {
    "calcified": "diffusely calcified",
    "too_few_readers": "accepted by too few readers",
    "too_small": "too small",
    "too_large": "too large",
}


def rule(reading: ScanReading) -> str:
    fewest, most = reading.readers_per_scan
    readers = counted(most, "reader") if most else "readers"
    readers = f"{fewest} to {readers}" if fewest < most else readers
    votes = f"at least {reading.votes}" if reading.votes else "over half"
    smallest, largest = reading.sizes
    return f"{smallest:g} to {largest:g} mm, accepted by {votes} of a scan's {readers}"


def warnings(reading: ScanReading) -> Iterator[str]:
    if reading.simulated:
        yield "Simulated readers. These labels rest on marks that no radiologist made."
    if reading.readers_per_scan[0] == 1:
        yield "Some scans had one reader only, so their nodules rest on no consensus."
    if seen := reading.readers_who_saw_results:
        yield (
            f"Not wholly blind: {counted(seen, 'reader')} had seen radiology reports here, or "
            "results on this cohort."
        )


def counts(reading: ScanReading) -> Iterator[tuple[str, str]]:
    yield "Scans that count", count(reading.scans)
    yield from ((f"Scans excluded, {x}", count(n)) for x, n in reading.excluded.items())
    yield "Nodules", f"{reading.findings[NODULE]:,}, of {rule(reading)}"
    for kind, words in SET_ASIDE.items():
        if reading.findings.get(kind):
            yield f"Set aside, {words}", count(reading.findings[kind])


def agreement(reading: ScanReading) -> Iterator[tuple[str, str]]:
    if not (found := reading.agreement):
        return
    yield "A second reader marked it too", in_line(found.detection, percent)
    yield (
        "Two readers' sizes differ by, mm",
        in_line(found.size_difference, hundredths),
    )
    if by_votes := found.findings_by_votes.items():
        yield "Findings marked by", "; ".join(f"{counted(x, 'reader')}: {n:,}" for x, n in by_votes)
    for question in reading.form.questions:
        if (kappa := found.kappas[question.name]).value is not None:
            yield f"Fleiss' kappa: {question.label}", in_line(kappa)
    figures = [found.detection, found.size_difference, *found.kappas.values()]
    yield from missing_intervals.as_rows(figures)


def pairs(found: MarkAgreement, names: Mapping[str, str]) -> TextTable:
    return ["Readers", "Scans", "Both marked", "First only", "Second only", "Agreement"], [
        [
            f"{names.get(x.a, x.a)} and {names.get(x.b, x.b)}",
            *map(count, (x.scans, x.both, x.only_a, x.only_b)),
            percent(x.agreement),
        ]
        for x in found.pairs
    ]


def outcomes(reading: ScanReading, names: Mapping[str, str]) -> Iterator[Block]:
    rows = [*counts(reading), *agreement(reading)]
    yield b.table(
        ["Of the readers' marks", "Count, or figure (95% interval)"],
        rows,
        text_columns=2,
        widths=(1, 1.5),
    )
    if reading.agreement and reading.agreement.pairs:
        yield b.table(*pairs(reading.agreement, names), widths=(3,))


def frozen(reading: ScanReading, name: str, names: Mapping[str, str]) -> ConsensusSummary:
    assert reading.agreement
    lines = [f"Labels {name}", *map(": ".join, (*counts(reading), *agreement(reading)))]
    return lines, pairs(reading.agreement, names), list(warnings(reading))
