"""The nodule task's entry in the registry of services."""

from wardproof.catalog.session import Session
from wardproof.schemas.reads import Round
from wardproof.viewer.services.base import TaskServices
from wardproof.viewer.services.nodules.read_form import ScanReadForm
from wardproof.viewer.services.nodules.routes import ROUTES


class NoduleServices(TaskServices):
    """Radiologists mark scans, reviewers override matches, and analysts choose studies."""

    routes = ROUTES

    def read_form(self, session: Session, plan: Round) -> ScanReadForm:
        return ScanReadForm(session, plan)
