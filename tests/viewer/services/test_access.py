import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tests.support import wardproof
from tests.ward import (
    LABELS,
    OTHERS,
    PASSWORD,
    READERS,
    SEPTIC,
    STAYS,
    VENDORS,
    enrol,
    every_byte,
    form,
    logged,
    open_round,
    report_name,
    signed_in_as,
    sql,
)
from wardproof import InputError
from wardproof.catalog import rounds
from wardproof.catalog.ehr_cohorts import store_cohort
from wardproof.pipeline import accounts, consensus
from wardproof.schemas.errors import NotAllowed, SignedOut
from wardproof.schemas.reads import ConsensusRules, RoundRequest
from wardproof.viewer.services import admin, reading, results
from wardproof.viewer.services.auth import Authenticator, MustChoosePassword
from wardproof.viewer.services.risk import cases, risks, sampling

CASE = OTHERS[0]
REQUEST = RoundRequest(cohort="ward", name="two", readers=READERS[3:6], stays=None)


def result_calls(report):
    return [
        (results.reports, ()),
        (results.open_report, (report,)),
        (results.download, (report,)),
        (risks.at_threshold, (report, VENDORS[0], 0.5)),
        (cases.list_cases, (report, "missed", VENDORS[0])),
        (cases.open_case, (report, CASE)),
    ]


def analyst_calls(report):
    return [
        (results.label_sets, ("ward",)),
        (results.score_again, (report, "source")),
        (admin.cohort_tasks, ()),
        (admin.progress_of_rounds, ()),
        (admin.runs, ()),
        (admin.check_chain, ()),
        (admin.preview_consensus, ("ward", "one")),
        (sampling.sample_choices, ("ward",)),
        (admin.eligible_accounts, ("ward",)),
        (admin.propose, (REQUEST,)),
        (admin.open_round, (REQUEST,)),
        (
            lambda user: admin.freeze(user, "ward", "one", "x", ConsensusRules(), close=True),
            (),
        ),
        (lambda user: admin.audit_entries(user, "", skip=0, most=1), ()),
    ]


def refused(user, calls):
    for function, arguments in calls:
        with pytest.raises(NotAllowed):
            function(user, *arguments)


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on."""
    ahead = [0]
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + sum(ahead))
    return ahead.append


def test_results_open_only_while_every_round_of_theirs_is_closed(ward):
    report = report_name(ward)
    stored = open_round(ward, [CASE])
    tag = (cases.tag_alert, (report, CASE, VENDORS[0], "chronic"))
    for name in (READERS[0], "arbiter", READERS[9]):
        refused(signed_in_as(ward, name), [*result_calls(report), *analyst_calls(report), tag])
    rounds.close_round(ward, stored)
    for function, arguments in result_calls(report):
        assert function(signed_in_as(ward, READERS[0]), *arguments)
    refused(signed_in_as(ward, READERS[0]), analyst_calls(report))
    refused(signed_in_as(ward, READERS[9]), result_calls(report))
    assert open_round(ward, [CASE], "two").round.saw_results == (READERS[0],)
    refused(signed_in_as(ward, READERS[0]), result_calls(report))
    accounts.change_account(ward, READERS[0], roles=["analyst"])
    refused(signed_in_as(ward, READERS[0]), [*result_calls(report), *analyst_calls(report)])


def test_a_closed_round_on_one_cohort_opens_no_other(ward):
    store_cohort(ward, ["other"], STAYS, LABELS)
    rounds.close_round(ward, open_round(ward, [CASE], cohort="other"))
    assert results.reports(signed_in_as(ward, READERS[0])) == []
    refused(signed_in_as(ward, READERS[0]), result_calls(report_name(ward))[1:])


def test_what_a_reader_is_sent_depends_on_no_label_and_no_other_reader(ward):
    flipped = replace(
        LABELS, onset_hours=np.where(LABELS.septic, np.nan, 9), onset_known=~LABELS.septic
    )
    hinting = replace(STAYS, attributes={**STAYS.attributes, "coded": LABELS.septic.astype(str)})
    store_cohort(ward, ["other"], hinting, flipped)
    for cohort in ("ward", "other"):
        open_round(ward, [*SEPTIC[:3], CASE], cohort=cohort)
    reading.save_answer(signed_in_as(ward, READERS[1]), form(SEPTIC[0], "septic", 5, note="Theirs"))
    reading.keep_draft(signed_in_as(ward, READERS[2]), form(SEPTIC[0], note="Theirs"))
    user = signed_in_as(ward, READERS[0])
    screen, flipped_screen = (
        reading.open_case(user, cohort, "one", SEPTIC[0]) | {"cohort": ""}
        for cohort in ("ward", "other")
    )
    assert screen == flipped_screen
    assert screen["flowsheet"]["sections"][0]["rows"][1]["lines"][0]["values"]
    refused(
        user,
        [
            (reading.open_case, ("ward", "one", OTHERS[1])),
            (reading.save_answer, (form(OTHERS[1]),)),
        ],
    )
    refused(user, [(reading.save_answer, (form(CASE, reader=READERS[1]),))])
    refused(signed_in_as(ward, READERS[9]), [(reading.open_case, ("ward", "one", CASE))])


def test_an_arbiter_gets_only_disputes_and_no_names(ward):
    enrol(ward, "second", "arbiter")
    open_round(
        ward, OTHERS[:2], rule="arbiter", readers=READERS[:2], arbiters=["arbiter", "second"]
    )
    for reader, onset in zip(READERS, (20, 5), strict=False):
        assert reading.queues(signed_in_as(ward, "arbiter"))[0].cases == []
        reading.save_answer(
            signed_in_as(ward, reader), form(CASE, "septic", onset, note=f"At {onset}")
        )
        reading.save_answer(signed_in_as(ward, reader), form(OTHERS[1]))
    user = signed_in_as(ward, "arbiter")
    refused(user, [(reading.save_answer, (form(OTHERS[1]),))])
    shown = reading.open_case(user, "ward", "one", CASE)
    assert [read["note"] for read in shown["dispute"]["reads"]] == ["At 5", "At 20"]
    assert "reader-" not in str(shown)
    assert reading.save_answer(user, form(CASE, "septic", 8)) == {"next": None, "versions": 1}
    assert reading.queues(signed_in_as(ward, "second"))[0].cases == []
    assert np.nansum(consensus.freeze(ward, "ward", "read", "one").labels.onset_hours) == 8


def test_each_version_is_kept_and_logged_and_no_note_is_in_the_clear(ward, tmp_path):
    stored = open_round(ward, [CASE])
    user = signed_in_as(ward, READERS[0])
    for fields in (form(CASE, note="Secret"), form(CASE, note="Secret"), form(CASE, "septic", 3)):
        reading.save_answer(user, fields)
    for bad in (
        form(CASE, None),
        form(CASE, "septic"),
        form(CASE, "septic", 999),
        form(CASE, "septic", -1),
        form(CASE, note="x" * 4001),
    ):
        with pytest.raises(InputError):
            reading.save_answer(user, bad)
    reading.keep_draft(user, form(CASE, note="Secret and stale", versions=1))
    draft = reading.open_case(user, "ward", "one", CASE)["draft"]
    with pytest.raises(reading.SavedElsewhere):
        reading.save_answer(user, draft)
    kept = [(read.answer.call, read.note) for read in stored.reads.versions(notes=True)]
    assert kept == [("not_septic", "Secret"), ("septic", "")]
    assert [(who, entry["case"]) for who, entry in logged(ward, "read.save")] == [
        (READERS[0], CASE)
    ] * 2
    assert [(who, entry["case"]) for who, entry in logged(ward, "case.open")] == [
        (READERS[0], CASE)
    ]
    assert b"Secret" not in every_byte(tmp_path)


def test_a_one_time_password_opens_nothing_but_the_choice_of_another(ward, tmp_path, later):
    def printed(*command):
        return re.fullmatch(
            r"One-time password for new: (\S{19})\n", wardproof("account", *command).stdout
        )[1]

    first = printed("add", "new", "--role", "reader")
    authenticator = Authenticator(ward, 60)
    token = authenticator.sign_in(" New ", first)
    with pytest.raises(MustChoosePassword):
        authenticator.authenticate(token)
    for weak in ("short", "a" * 20, "newnewnewnew1", first):
        with pytest.raises(InputError):
            authenticator.choose_password(token, "", weak)
    chosen = authenticator.choose_password(token, "", "caf\u00e9 on the ward")
    assert authenticator.authenticate(chosen).account.name == "new"
    refused(token, [(authenticator.authenticate, ())])
    refused("new", [(authenticator.sign_in, (first,))])
    refused(chosen, [(authenticator.choose_password, ("wrong", PASSWORD))])
    assert authenticator.sign_in("new", "cafe\u0301 on the ward")
    assert sql(ward, "SELECT password FROM accounts WHERE name = 'new'")[0][0].startswith(
        "$argon2id$"
    )
    assert not any(
        secret.encode() in every_byte(tmp_path) for secret in (first, chosen, "on the ward")
    )
    second = printed("reset", "new")
    refused(chosen, [(authenticator.authenticate, ())])
    later(7 * 24 * 3600 + 1)
    with pytest.raises(NotAllowed, match="run out"):
        authenticator.sign_in("new", second)


@pytest.mark.parametrize("name", ["analyst", "nobody"])
def test_guessing_is_throttled_alike_for_any_name_even_side_by_side(ward, name, later):
    authenticator = Authenticator(ward, 60)

    def attempt(password):
        with pytest.raises(NotAllowed) as raised:
            authenticator.sign_in(name, password)
        return str(raised.value)

    with ThreadPoolExecutor(8) as pool:
        assert sum("is wrong" in refusal for refusal in pool.map(attempt, "abcdefghijkl")) == 5
    assert "Too many" in attempt(PASSWORD)
    later(31)
    assert "is wrong" in attempt("m")
    later(31)
    assert "Too many" in attempt(PASSWORD)
    assert authenticator.sign_in(READERS[0], PASSWORD)
    later(30)
    if name == "analyst":
        assert authenticator.sign_in(name, PASSWORD)
    assert [entry.get("account") for _, entry in logged(ward, "viewer.refuse")] == [
        name if name == "analyst" else None
    ] * 6


def test_a_sign_in_ends_when_idle_or_disabled_and_asking_is_no_activity(ward, later):
    authenticator = Authenticator(ward, 60)
    token, other = (authenticator.sign_in(name, PASSWORD) for name in ("analyst", "arbiter"))
    accounts.change_account(ward, "arbiter", disabled=True)
    refused(other, [(authenticator.authenticate, ())])
    refused("arbiter", [(authenticator.sign_in, (PASSWORD,))])
    for active in (True, True, False):
        later(50)
        assert authenticator.authenticate(token, active=active)
    later(11)
    with pytest.raises(SignedOut):
        authenticator.authenticate(token)
    assert logged(ward, "viewer.time_out") == [("analyst", {})]


def test_the_demos_accounts_never_reach_real_stays(ward):
    real = replace(STAYS.timeline, stay_ids=np.arange(400).astype(str))
    store_cohort(ward, ["real"], replace(STAYS, timeline=real), LABELS)
    enrol(ward, "demo-analyst", "analyst", demo=True)
    enrol(ward, "demo-reader", "reader", demo=True)
    open_round(ward, 100, cohort="real")
    user = signed_in_as(ward, "demo-analyst")
    assert (list(admin.cohort_tasks(user)), admin.progress_of_rounds(user)) == (["ward"], [])
    refused(
        user,
        [
            (admin.preview_consensus, ("real", "one")),
            (admin.check_chain, ()),
            (admin.open_round, (REQUEST,)),
        ],
    )
    with pytest.raises(InputError, match="synthetic stays only"):
        open_round(ward, 100, "two", cohort="real", readers=["demo-reader", *READERS[:2]])


@pytest.mark.parametrize(
    ("name", "roles", "message"),
    [
        ("new", ["analyst", "reader"], "cannot also read blind"),
        ("analyst", ["reader"], "exists"),
        ("simulated-9", ["reader"], "reserved"),
        ("<b>", ["reader"], "name will not do"),
    ],
)
def test_an_account_that_would_mislead_is_refused(ward, name, roles, message):
    with pytest.raises(InputError, match=message):
        accounts.add_account(ward, name, roles)
