"""A small workspace with two finished runs, a report, and people who can sign in."""

import os
import shutil
import sqlite3
from contextlib import closing
from unittest import mock

from argon2 import PasswordHasher

from wardproof.catalog.ehr_cohorts import store_cohort
from wardproof.catalog.session import Session
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.pipeline import rounds
from wardproof.pipeline.validate import validate
from wardproof.schemas.accounts import Account
from wardproof.schemas.reads import RoundRequest
from wardproof.store.accounts import Accounts, Credentials
from wardproof.viewer.services.auth import Authenticator

PASSWORD = "correct horse battery"
READERS = [f"reader-{number}" for number in range(10)]
VENDORS = ["reference-sirs", "reference-vitals"]
STAYS, LABELS = synthetic_cohort(400, seed=5)
IDS = STAYS.timeline.stay_ids.tolist()
SEPTIC = STAYS.timeline.stay_ids[LABELS.onset_hours > 20].tolist()
OTHERS = STAYS.timeline.stay_ids[~LABELS.septic & (STAYS.timeline.lengths > 30)].tolist()
_QUICK_HASH = PasswordHasher(time_cost=1, memory_cost=64).hash(PASSWORD)


def build(folder):
    environment = {
        "WARDPROOF_KEYS": str(folder / "keys"),
        "DOCKER_HOST": f"unix://{folder}/absent.sock",
    }
    (folder / "plan.yaml").write_text("resamples: 100\n")
    with mock.patch.dict(os.environ, environment):
        session = Session(folder / "workspace")
        store_cohort(session, ["ward"], STAYS, LABELS)
        validate(session, "ward", VENDORS, folder / "first", plan_path=folder / "plan.yaml")
    for name in READERS:
        enrol(session, name, "reader")
    enrol(session, "arbiter", "arbiter")
    enrol(session, "analyst", "analyst")


def copy(built, folder):
    shutil.copytree(built, folder, dirs_exist_ok=True)
    return Session()


def enrol(session, name, *roles, **fields):
    account = Account(**{"name": name, "display_name": name, "roles": roles} | fields)
    Accounts(session.workspace.audit).put("account.add", Credentials(account, _QUICK_HASH))


def open_round(session, stays, name="one", **fields):
    asked = {"cohort": "ward", "readers": READERS[:3], "arbiters": ["arbiter"]} | fields
    listed = {stay: stay for stay in stays} if isinstance(stays, list) else stays
    request = RoundRequest(name=name, stays=listed, **asked)
    return rounds.open_round(session, rounds.propose(session, request))


def signed_in_as(session, name):
    authenticator = Authenticator(session, 60)
    return authenticator.authenticate(Accounts(session.workspace.audit).log_in(name, "password"))


def form(case, call="not_septic", onset=None, **fields):
    return {
        "cohort": "ward",
        "round": "one",
        "case_id": case,
        "call": call,
        "onset_hour": onset,
    } | fields


def report_name(session):
    return session.workspace.find("report")[-1].name


def logged(session, action):
    return [
        (entry.user.removeprefix("account "), entry.content)
        for entry in session.workspace.audit.entries(action)
    ]


def sql(session, statement):
    with closing(sqlite3.connect(session.root / "workspace.sqlite")) as database, database:
        return database.execute(statement).fetchall()


def every_byte(*folders):
    return b"".join(
        path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()
    )
