"""The models that a report ranks: vendors' runs, and any incumbent that came with the cohort."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.catalog.runs import provenance_of
from wardproof.schemas.base import Texts, digest
from wardproof.schemas.ehr.concepts import SCORE
from wardproof.schemas.ehr.import_summary import Incumbent
from wardproof.schemas.ehr.stays import Predictions
from wardproof.schemas.evaluation import Provenance
from wardproof.schemas.faults import Fault
from wardproof.schemas.runs import Audit, LookAhead, Run


@dataclass(frozen=True)
class ScoredModel:
    """A model's predictions on the whole cohort, with where they came from and what went wrong."""

    display_name: str
    description: str | None
    predictions: Predictions
    causes: Texts
    provenance: Provenance
    look_ahead: LookAhead
    audit: Audit | None = None
    faults: tuple[Fault, ...] = ()

    @property
    def rankable(self) -> bool:
        """Whether it scored some hour, and was not found to look ahead."""
        return self.look_ahead != "detected" and not np.isnan(self.predictions.risk).all()


def scored_models(cohort: StayCohort, runs: Mapping[str, Run]) -> dict[str, ScoredModel]:
    """Return the cohort's incumbents and the vendors that ran, in order of name."""
    incumbents = {
        name: _from_incumbent(cohort, name, model) for name, model in cohort.incumbents.items()
    }
    vendors = {name: _from_run(run) for name, run in runs.items()}
    return dict(sorted((incumbents | vendors).items()))


def _from_run(run: Run) -> ScoredModel:
    record = run.record
    manifest = run.record.vendor.manifest
    return ScoredModel(
        manifest.display_name or manifest.name,
        manifest.description,
        run.outputs,
        run.causes,
        provenance_of(run),
        record.look_ahead,
        record.audit,
        record.faults,
    )


def _from_incumbent(cohort: StayCohort, name: str, model: Incumbent) -> ScoredModel:
    """Treat the scores that the hospital's existing model logged as if they were a run."""
    assert cohort.imported
    risk = cohort.imported.signs[SCORE + name]
    provenance = Provenance(
        version="as logged",
        image_id=None,
        contract="logged",
        variables=(),
        protected_traits=[],
        scale=model.scale,
        threshold=model.threshold,
        own_alerts=False,
        isolation="not run",
        relaxations=[],
        limits=None,
        run_hash=digest(model, risk),
    )
    description = (
        "Each hour has the highest score that was logged in it. An hour with none keeps the last "
        f"for up to {model.holds} h, and is unscored after that."
    )
    predictions = Predictions(risk, risk >= model.threshold)
    causes = np.full(len(cohort.stays.timeline), "")
    return ScoredModel(
        model.display_name, description, predictions, causes, provenance, "not_checked"
    )
