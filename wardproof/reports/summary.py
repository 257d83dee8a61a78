"""The few lines that the first page and the terminal both give."""

from wardproof.reports import wording
from wardproof.reports.wording import counted, decimal, in_line, listed, percent
from wardproof.schemas.evaluation import Evaluation, ModelEvaluation

FEW_SEPTIC_STAYS = 50
HOURLY = {
    "auroc": ("AUROC", decimal),
    "auprc": ("AUPRC", decimal),
    "recall": ("Recall", percent),
    "precision": ("Precision", percent),
    "f1": ("F1", decimal),
    "accuracy": ("Accuracy", percent),
}
BY_STAY = {
    "auroc": ("AUROC", decimal),
    "time_matched_auroc": ("Time-matched AUROC", decimal),
    "recall": ("Recall", percent),
    "precision": ("Precision", percent),
    "never_septic_alerted": ("Never-septic stays alerted", percent),
}


def tested(evaluation: Evaluation) -> str:
    cohort = evaluation.cohort
    stays = counted(cohort.stays, "synthetic ICU stay" if cohort.synthetic else "ICU stay")
    return (
        f"{counted(len(evaluation.vendors), 'vendor model')} on {stays} "
        f"({counted(cohort.hours, 'hour')}) from {counted(len(cohort.groups['site']), 'site')}. "
        f"Sepsis occurred in {cohort.septic_stays:,} of those stays."
    )


def warnings(evaluation: Evaluation) -> list[str]:
    """Return what a reader must know before trusting any figure."""
    said = []
    if evaluation.cohort.synthetic:
        said.append("Synthetic patients. These figures say nothing about any real model or ward.")
    runs = [(x.display_name, x.provenance) for x in evaluation.vendors.values() if x.provenance]
    if local := [name for name, run in runs if run.isolation == "not isolated"]:
        said.append(
            f"Not isolated. With no Docker engine, {listed(local)} ran as local processes, "
            "which only wardproof's bundled models may do."
        )
    if relaxed := {text: None for _, run in runs for text in run.relaxations}:
        said.append(f"The operator relaxed the sandbox: {'; '.join(relaxed)}. The network was off.")
    if (septic := evaluation.cohort.septic_stays) < FEW_SEPTIC_STAYS:
        said.append(
            f"Only {counted(septic, 'septic stay')}. With so few, intervals can be too narrow."
            if septic
            else "No stay was septic, so most figures are undefined."
        )
    return said


def terminal_table(evaluation: Evaluation) -> tuple[list[str], list[list[str]]]:
    header = ["Model", "Utility (95% interval)", "AUROC", "Recall", "Precision", "Unscored hours"]
    rows = []
    for key, model in wording.models(evaluation).items():
        hourly = model.hourly
        figures = [in_line(model.utility), decimal(hourly.auroc.value)]
        figures += [percent(hourly.recall.value), percent(hourly.precision.value)]
        if reason := wording.withheld(model):
            figures = [reason, "", "", ""]
        rows.append(
            [key, *figures, f"{model.unscored_hours:,}", wording.LOOK_AHEAD[model.look_ahead]]
        )
    return [*header, "Look-ahead"], rows


def score_rows(model: ModelEvaluation) -> list[tuple[str, str]]:
    sections = (("By hour", model.hourly, HOURLY), ("By stay", model.stay, BY_STAY))
    return [
        ("Utility", in_line(model.utility)),
        *(
            (f"{section}: {label}", in_line(getattr(figures, field), style))
            for section, figures, fields in sections
            for field, (label, style) in fields.items()
        ),
        ("Unscored hours", f"{model.unscored_hours:,} in {counted(model.unscored_stays, 'stay')}"),
    ]
