"""The read form of each task whose cases clinicians read."""

from wardproof.schemas.task_names import TaskName
from wardproof.viewer.services.nodules.read_form import ScanReadForm
from wardproof.viewer.services.read_form import ReadForm
from wardproof.viewer.services.risk.read_form import StayReadForm

READ_FORMS: dict[TaskName, type[ReadForm]] = {"sepsis": StayReadForm, "nodules": ScanReadForm}
