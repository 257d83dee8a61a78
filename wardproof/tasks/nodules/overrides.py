"""Reviewers' rulings on a run's marks. They hold for one label set, whose nodules they name."""

from wardproof.catalog.session import Session
from wardproof.store.tags import Tags
from wardproof.tasks.nodules.metrics.match_review import MatchOverride, ruling_of
from wardproof.tasks.nodules.metrics.matching import MatchOutcome
from wardproof.tasks.nodules.population import MatchedMarks, ScanAnalysisSet

_AGREED = "as the rule"  # so that under another plan's rule it does not turn into an override


class MatchOverrides:
    """Marks and nodules are stored by their numbers in the run and the label set, from 1."""

    def __init__(
        self,
        session: Session,
        labels_hash: str,
        run_hash: str,
        scope: ScanAnalysisSet,
        marked: MatchedMarks,
    ) -> None:
        self._tags = Tags(
            session.workspace.audit, labels_hash, run_hash, "match.override", "labels"
        )
        self._scope, self._marked = scope, marked

    def add(self, mark: int, ruling: MatchOverride | None) -> None:
        """None takes back the one before."""
        said = str(ruling or "")
        if ruling == ruling_of(self._marked.above, mark):
            said = _AGREED
        elif isinstance(ruling, tuple):
            said = "nodule " + " ".join(str(self._scope.nodules[x] + 1) for x in ruling)
        scan = self._scope.scans[self._marked.marks.scans[mark]]
        case = self._scope.cohort.case_ids[scan]
        self._tags.add(f"{case} mark {self._marked.numbers[mark] + 1}", said)

    def by_mark(self) -> dict[int, MatchOverride]:
        """A mark that the plan's rule does not keep has none."""
        marks, nodules = (
            {str(number + 1): n for n, number in enumerate(own.tolist())}
            for own in (self._marked.numbers, self._scope.nodules)
        )
        found: dict[int, MatchOverride] = {}
        for name, said in self._tags.by_case().items():
            mark, (word, *numbers) = marks[name.split()[-1]], said.split()
            if self._marked.above.fates[mark] == MatchOutcome.OVER_LIMIT:
                continue
            if said == _AGREED:
                found[mark] = ruling_of(self._marked.above, mark)
            else:
                detected = tuple(nodules[x] for x in numbers)
                found[mark] = detected or ("false" if word == "false" else "neither")
        return found
