"""The risk task's entry in the registry of services."""

from wardproof.catalog.session import Session
from wardproof.schemas.reads import Round
from wardproof.viewer.services.base import TaskServices
from wardproof.viewer.services.risk.read_form import StayReadForm
from wardproof.viewer.services.risk.routes import ROUTES


class RiskServices(TaskServices):
    """Clinicians read stays for sepsis, and reviewers tag false alerts."""

    routes = ROUTES

    def read_form(self, session: Session, plan: Round) -> StayReadForm:
        return StayReadForm(session, plan)
