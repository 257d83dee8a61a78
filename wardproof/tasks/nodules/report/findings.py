"""The sections on how the vendors did. The viewer shows their tables too."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.formatting import count, percent
from wardproof.reports.sections.differences import PAIRED, difference_table
from wardproof.reports.sections.rows import figures, labels, model_table, name_cell, verdict_cell
from wardproof.schemas.ct.labels import NO_MAJORITY, NOT_GIVEN
from wardproof.tasks.nodules.report import summary
from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation
from wardproof.tasks.nodules.schemas.metrics import FROC_RATES, Performance

_HEADLINE = ("recall", "precision", "false_positives_per_scan", "cpm")
_COUNTS = ("TP", "FP", "FN")
_NOT_COUNTED = {
    "below_the_threshold": "under its threshold",
    "on_set_aside_findings": "on findings that count neither way",
    "on_a_detected_nodule": "on a nodule already detected",
    "over_the_mark_limit": "over a scan's limit",
    "by_a_reviewer": "set aside by a reviewer",
}
_GLOSSARY = (
    ("TP, FP, FN", "Nodules that it detected, its false marks, and nodules that it missed."),
    ("Recall", "The share of nodules that it detected."),
    ("Precision", "The share of its marks that were nodules, less those that count neither way."),
    (
        "CPM",
        "Its mean recall when allowed from one false mark in eight scans to eight in each. It does "
        "not depend on the vendor's threshold. 1 is perfect.",
    ),
)


def side_by_side(evaluation: NoduleEvaluation) -> Iterator[Block]:
    yield b.table(
        ["Model", "Verdict", *_COUNTS, *labels(_HEADLINE), "Scans failed"],
        [
            [name_cell(key, x), verdict_cell(x), *_headline(x), count(x.unscored_scans)]
            for key, x in formatting.models(evaluation).items()
        ],
        widths=(1.7, 1, 0.62, 0.62, 0.62, 1.1, 1.1, 1, 1.1, 0.62),
    )
    yield b.note(
        "Vendors are in order of F1. Small figures are 95% intervals. A scan that a vendor failed "
        "on has all its nodules missed. This report is no regulatory approval or clearance."
    )
    yield b.together(b.terms(_GLOSSARY))


def froc_table(evaluation: NoduleEvaluation) -> Iterator[Block]:
    if evaluation.audience != "hospital":
        yield b.paragraph("A copy has no FROC curve, for a point of it could rest on one patient.")
        return
    yield b.table(
        ["Recall at false marks a scan", *(f"{x:g}" for x in FROC_RATES), "CPM"],
        [
            [
                name_cell(key, x),
                *(b.figure(y.sensitivity, percent) for y in x.froc),
                b.figure(x.cpm),
            ]
            for key, x in formatting.shown(evaluation).items()
        ],
        widths=(1.5,),
    )
    yield b.note(
        "A curve needs a score on every mark. It keeps its last value beyond its end, so a vendor "
        "that gives only its surest marks loses CPM."
    )


def matching(evaluation: NoduleEvaluation) -> Iterator[Block]:
    shown = formatting.shown(evaluation)
    yield b.heading("Matching, with and without overrides")
    rows: list[list[Cell]] = []
    for key, model in shown.items():
        rows.append([name_cell(key, model), "by the rule", *_headline(model)])
        if own := model.with_overrides:
            rows.append(
                ["", f"with {formatting.counted(own.overrides, 'override')}", *_headline(own)]
            )
    header = ["Model", "Matched", *_COUNTS, *labels(_HEADLINE)]
    yield b.table(header, rows, text_columns=2, widths=(1.6, 1.3, 0.6, 0.6, 0.6))
    if evaluation.audience != "hospital":
        yield b.note("A copy leaves out any overrides, for they concern a few patients.")
        return
    overridden = any(x.with_overrides for x in shown.values())
    yield b.note(
        "Reviewers overrode the rule in the viewer, where they could see each vendor's name. The "
        "audit log says who, and when. Every other figure in this report is by the rule alone, "
        "unless it says otherwise."
        if overridden
        else "No match had been overridden when this report was written."
    )
    yield b.table(
        [
            "Model",
            "Marks not counted",
            "Doubtful marks",
            "Of them reviewed",
            "FP on a set-aside finding",
        ],
        [
            [
                name_cell(key, x),
                "; ".join(f"{n:,} {_NOT_COUNTED[why]}" for why, n in x.not_counted.items())
                or "none",
                *map(count, (x.doubtful_marks, x.doubtful_reviewed, x.false_on_set_aside)),
            ]
            for key, x in shown.items()
        ],
        text_columns=2,
        widths=(1.7, 3.2),
    )
    yield b.note(
        "A mark is doubtful if it is near two nodules, is a second mark on one, overlaps one only "
        "slightly, or just misses one. A set-aside finding was marked by some reader, but is too "
        "small, too large or accepted by too few."
    )


def auroc_table(evaluation: NoduleEvaluation) -> Iterator[Block]:
    kinds = formatting.COMPOSITIONS
    metrics = [f"auroc.{x}" for x in kinds]
    table = model_table(evaluation, [*metrics, "right_composition"])
    sizes = [evaluation.cohort.compositions[x] for x in kinds]
    table["rows"] += [
        ["Positives: nodules", *(count(x.nodules) for x in sizes), ""],
        ["Negatives: scans", *(count(x.negative_scans) for x in sizes), ""],
    ]
    yield table
    names = formatting.names(evaluation)
    for key, x in formatting.shown(evaluation).items():
        if x.unnamed:
            yield b.note(f"{names[key]} gave no composition for {x.unnamed:,} that it detected.")
    yield b.note(
        "The positives are the nodules of one composition, each at the score of the mark that "
        "detects it. The negatives are the scans with no nodule of that composition, nor one on "
        "whose composition readers did not settle, each at the score of its highest false mark of "
        "any kind. So the area is the chance that such a nodule is marked more surely than "
        "anything false in such a scan. Ties count half, so marking nothing scores 0.5, and "
        "missing most such nodules while marking falsely scores less. The last column is the share "
        "of detected nodules that the vendor named as readers did."
    )


def size_error(evaluation: NoduleEvaluation) -> Iterator[Block]:
    metrics = [f"size_error.{x}" for x in ("bias_mm", "absolute_mm", "deviation_mm", "within_2_mm")]
    yield b.table(
        ["Model", "Nodules sized", *labels(metrics)],
        [
            [name_cell(key, x), _sized(x), *figures(x, metrics)]
            for key, x in formatting.shown(evaluation).items()
        ],
    )
    note = "An error is the vendor's diameter less the readers' mean, on a nodule that it detected."
    if (agreed := evaluation.labels.reading.agreement) and agreed.size_difference.value is not None:
        apart = formatting.hundredths(agreed.size_difference.value)
        note += f" Two readers differed by {apart} mm on average."
    yield b.note(note)


def by_group(evaluation: NoduleEvaluation, attribute: str, *, overrides: bool = False) -> Block:
    """With `overrides`, a vendor that has any is given with them."""
    shown = formatting.shown(evaluation)
    groups = {
        key: ((overrides and x.with_overrides) or x).groups[attribute] for key, x in shown.items()
    }
    rates = (x.false_positives_per_scan for own in groups.values() for x in own.values())
    whole = any(x.value is not None or x.withheld for x in rates)  # or no vendor placed its marks
    counted = [n for n in range(3) if evaluation.audience == "hospital" and (whole or n != 1)]
    metrics, rows = _HEADLINE[: 3 if whole else 1], []
    for value, size in evaluation.cohort.groups[attribute].items():
        about = "" if size.nodules is None else formatting.counted(size.nodules, "nodule")
        title = b.two_lines(summary.group_name(evaluation, attribute, value)[1], about, strong=True)
        for n, (key, model) in enumerate(
            shown.items() if whole or size.nodules or value != NOT_GIVEN else ()
        ):
            own, name = groups[key][value], formatting.short_name(key, model)
            cells = [*(summary.counts(own)[x] for x in counted), *figures(own, metrics)]
            rows.append(["" if n else title, name, *cells])
    header = [
        summary.group_name(evaluation, attribute, "")[0],
        "Model",
        *(_COUNTS[x] for x in counted),
    ]
    widths = (1.5, 1.7, *[0.62] * len(counted))
    return b.table([*header, *labels(metrics)], rows, text_columns=2, widths=widths)


ABOUT_GROUPS = (
    "A nodule is in the group that readers put it in. A false mark is in the group of its scan, or "
    "of the size, composition or lobe that the vendor gave it. If the vendor did not say, the "
    f'groups have no precision. "{NO_MAJORITY.capitalize()}" '
    "holds nodules on which readers tied. Intervals are not widened for the number of groups."
)


def differences(evaluation: NoduleEvaluation) -> Iterator[Block]:
    names = formatting.names(evaluation)
    if not evaluation.comparisons:
        yield b.paragraph("There are no two vendors with answers to compare.")
        return
    yield b.heading("Paired differences: A less B")
    yield difference_table(evaluation.comparisons, names)
    if evaluation.comparisons_with_overrides:
        yield b.heading("The same, with overrides")
        yield difference_table(evaluation.comparisons_with_overrides, names)
    yield b.note(f"All but CPM are at each vendor's own threshold. {PAIRED}")


def _headline(own: Performance) -> list[Cell]:
    return [*summary.counts(own), *figures(own, _HEADLINE)]


def _sized(own: Performance) -> Cell:
    lacking = own.size_error.unsized
    return b.two_lines(count(own.size_error.nodules), f"{lacking:,} had no size" if lacking else "")
