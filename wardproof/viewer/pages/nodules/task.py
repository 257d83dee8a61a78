"""The nodule task's entry in the registry of pages."""

from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation
from wardproof.viewer.pages.base import Page, TaskPages
from wardproof.viewer.pages.nodules import results, studies
from wardproof.viewer.pages.nodules.cases import NoduleCasePages
from wardproof.viewer.pages.nodules.rounds import ScanRoundPages


class NodulePages(TaskPages[NoduleEvaluation]):
    """The pages for nodule detectors, for reading scans, and for choosing studies."""

    views = staticmethod(results.views)
    cases = NoduleCasePages()
    rounds = ScanRoundPages()
    analyst_pages = (Page("studies", "Studies", studies.draw),)
