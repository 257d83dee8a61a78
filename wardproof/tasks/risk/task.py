"""Each vendor's answers as the standard result, in JSON and XML, under the cohort's ids."""

from collections.abc import Iterator, Mapping

from wardproof.catalog.cohorts import Cohort
from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.results import AGENT_NAMESPACE, AgentResults, Results
from wardproof.schemas.runs import Run
from wardproof.tasks.agent.run.results import stay_actions
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.nodules.run.results import result_documents
from wardproof.tasks.risk.models import entrants_of
from wardproof.tasks.risk.run.results import stay_results, to_json_and_xml

Documents = Iterator[tuple[str, bytes, bytes]]


def stay_results_of(cohort: Cohort, runs: Mapping[str, Run]) -> Documents:
    for name, entrant in entrants_of(cohort, runs).items():
        run = entrant.provenance
        stays = stay_results(cohort.stays.timeline, entrant.answers, entrant.causes, run.scale)
        lowest, highest = run.scale or (None, None)
        header = Results(
            format=1,
            task="sepsis",
            vendor=name,
            version=run.version,
            image_id=run.image_id,
            cohort_hash=cohort.hash,
            scale_low=lowest,
            scale_high=highest,
            synthetic=cohort.synthetic,
            stays=[],
        )
        yield name, *to_json_and_xml(header, stays)


def scan_results_of(cohort: ScanCohort, runs: Mapping[str, Run[Detections]]) -> Documents:
    for name, run in runs.items():
        header = {"cohort_hash": cohort.hash, "synthetic": cohort.synthetic}
        yield name, *result_documents(header, cohort.case_ids, run)


def agent_results_of(cohort: Cohort, runs: Mapping[str, Run[Actions]]) -> Documents:
    for name, run in runs.items():
        header = AgentResults(
            format=1,
            task="agent",
            vendor=name,
            version=run.record.vendor.manifest.version,
            image_id=run.record.vendor.image_id,
            cohort_hash=cohort.hash,
            synthetic=cohort.synthetic,
            stays=[],
        )
        stays = stay_actions(cohort.stays.timeline, run.answers, run.causes)
        yield name, *to_json_and_xml(header, stays, AGENT_NAMESPACE)
