"""Reviewers' rulings on a run's marks. They hold for one label set, whose nodules they name."""

from wardproof.catalog.session import Session
from wardproof.schemas.base import Ints
from wardproof.store.tags import Tags
from wardproof.tasks.nodules.metrics.match_review import MatchOverride, as_ruling
from wardproof.tasks.nodules.metrics.matching import MatchOutcome
from wardproof.tasks.nodules.population import MatchedMarks, ScanAnalysisSet

# Agreement is stored as such, so that under another plan's rule it does not become an override.
_AGREED = "as the rule"


class MatchOverrides:
    """Stores and reads reviewers' rulings on the marks of one run.

    Marks and nodules are stored by their numbers in the run and the label set, from 1.
    """

    def __init__(
        self,
        session: Session,
        labels_hash: str,
        run_hash: str,
        population: ScanAnalysisSet,
        matched: MatchedMarks,
    ) -> None:
        self._tags = Tags(
            session.workspace.audit, labels_hash, run_hash, "match.override", "labels"
        )
        self._population = population
        self._matched = matched

    def add(self, mark: int, ruling: MatchOverride | None) -> None:
        """Record a ruling on a mark. None takes back the one before."""
        if ruling == as_ruling(self._matched.above_threshold, mark):
            tag = _AGREED
        elif isinstance(ruling, tuple):
            numbers = [str(self._population.nodules[nodule] + 1) for nodule in ruling]
            tag = "nodule " + " ".join(numbers)
        else:
            tag = ruling or ""
        scan = self._population.scans[self._matched.marks.scans[mark]]
        case = self._population.cohort.case_ids[scan]
        self._tags.add(f"{case} mark {self._matched.numbers[mark] + 1}", tag)

    def by_mark(self) -> dict[int, MatchOverride]:
        """Return the latest ruling on each mark. One that the plan's rule drops has none."""
        marks = _indices_by_number(self._matched.numbers)
        nodules = _indices_by_number(self._population.nodules)
        rulings: dict[int, MatchOverride] = {}
        for name, tag in self._tags.by_case().items():
            mark = marks[name.split()[-1]]
            word, *numbers = tag.split()
            if self._matched.above_threshold.outcomes[mark] == MatchOutcome.OVER_LIMIT:
                continue
            if tag == _AGREED:
                rulings[mark] = as_ruling(self._matched.above_threshold, mark)
            elif numbers:
                rulings[mark] = tuple(nodules[number] for number in numbers)
            else:
                rulings[mark] = "false" if word == "false" else "neither"
        return rulings


def _indices_by_number(rows: Ints) -> dict[str, int]:
    """Map each row's stored number, which counts from 1, to its index in `rows`."""
    return {str(row + 1): index for index, row in enumerate(rows.tolist())}
