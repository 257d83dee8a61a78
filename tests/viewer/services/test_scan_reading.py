import json

import numpy as np
import pytest

from tests import ct
from tests.scan_ward import ANSWERS, MIDDLE, STORED, drawn, mark, scan_form, scan_round
from tests.ward import OTHERS, READERS, enrol, logged, open_round, signed_in_as
from wardproof import InputError
from wardproof.catalog import rounds
from wardproof.catalog.ct_import import import_scans
from wardproof.pipeline import accounts
from wardproof.schemas.errors import NotAllowed
from wardproof.schemas.reads import ConsensusRules
from wardproof.viewer.services import admin, ct_volumes, reading
from wardproof.viewer.services.ct_images import images_of

CORE = drawn(((66, 40), (74, 40)), ((70, 38), (70, 42)))


def test_voxels_become_patient_coordinates_and_come_back_as_they_were_sent(ward, tmp_path):
    stored, cases = scan_round(ward, tmp_path, STORED)
    user = signed_in_as(ward, READERS[0])
    whole = drawn(((60.125, 40), (80.125, 40)))
    sent = json.loads(json.dumps(mark(whole, CORE | {"slice": 9}, composition="part_solid")))
    for way, case in cases.items():
        reading.save_answer(user, scan_form(case, sent))
        ((kept,),) = (read.answer.marks for read in stored.reads.latest(case_id=case))
        across, down = np.reshape(STORED[way][1], (2, 3))
        centre = [*MIDDLE, -84] + (70.0625 - 63.5) * 0.6 * across + (40 - 39.5) * 0.9 * down
        assert kept.centre == pytest.approx(centre, abs=1e-3)
        assert np.diff(kept.whole.long, axis=0)[0] == pytest.approx(12 * across)
        assert (kept.size, kept.solid.mean) == pytest.approx((10.5, 4.2))
        assert kept.solid.long[0][2] == -82
        (shown,) = reading.open_case(user, "ct", "one", case)["versions"]
        assert shown["marks"] == [sent]
        assert reading.save_answer(user, scan_form(case, *shown["marks"]))["versions"] == 1


def test_a_faulty_answer_is_refused_with_its_nodule_and_its_remedy(ward, tmp_path):
    stored, cases = scan_round(ward, tmp_path)
    user = signed_in_as(ward, READERS[0])
    case = cases["plain"]
    far = drawn(((6, 10), (14, 10)), ((10, 8), (10, 12)))
    for message, faulty in [
        ("draw its short axis", mark(drawn(short=None))),
        ("outside the image", mark(drawn(((60, 40), (127.6, 40))))),
        ("outside the image", mark(drawn(at=24))),
        ("outside the image", mark(drawn(at=-1))),
        ("no length", mark(drawn(short=((70, 40), (70, 40))))),
        ("longer than the long", mark(drawn(short=((70, 33), (70, 47))))),  # in mm, not in pixels
        ("right angle", mark(drawn(short=((68, 35), (72, 45))))),
        ("right angle", mark(drawn(short=((70, 41), (70, 45))))),
        ("right angle", mark(drawn(short=((81, 35), (81, 45))))),
        ("measure its solid part", mark(composition="part_solid")),
        ("only a part-solid", mark(solid=CORE)),
        ("larger than the whole", mark(CORE, drawn(), composition="part_solid")),
        ("lies outside", mark(solid=far, composition="part_solid")),
        ("answers to Lobe", mark(lobe=None)),
        ("answers to Lobe", mark(lobe="liver")),
        ("does not ask for colour", mark(colour="red")),
    ]:
        with pytest.raises(InputError, match=f"Nodule 2: .*{message}"):
            reading.save_answer(user, scan_form(case, mark(), faulty))
    for message, fields in [
        ("choose No nodule", scan_form(case, note="Enter alone is no answer")),
        ("Choose one answer", scan_form(case, mark(), no_nodule=True)),
        ("Choose one answer", scan_form(case, unusable="metal", no_nodule=True)),
        ("at most 100", scan_form(case, *[mark()] * 101)),
        ("call", scan_form(case, call="not_septic")),
    ]:
        with pytest.raises(InputError, match=message):
            reading.save_answer(user, fields)
    assert stored.reads.versions() == []


def test_drafts_revisions_other_windows_and_closing_hold_for_scans(ward, tmp_path):
    stored, cases = scan_round(ward, tmp_path)
    user = signed_in_as(ward, READERS[0])
    case = cases["plain"]

    def unsaved(*marks, **fields):
        reading.keep_draft(user, scan_form(case, *marks, **fields))
        draft = reading.open_case(user, "ct", "one", case)["draft"]
        assert reading.queues(user)[0].unsaved == ({case} if draft else set())
        return draft

    assert not unsaved()
    assert unsaved(mark(drawn(short=None)))["marks"][0]["whole"]["short"] is None
    reading.save_answer(user, scan_form(case, no_nodule=True, versions=0))
    assert not unsaved(no_nodule=True)
    assert unsaved()
    with pytest.raises(reading.SavedElsewhere):
        reading.save_answer(user, scan_form(case, mark(), versions=0))
    reading.save_answer(user, scan_form(case, mark(), versions=1))
    assert not unsaved(mark() | {"attributes": dict(reversed(ANSWERS.items()))})
    reading.save_answer(user, scan_form(case, unusable="motion"))
    rounds.close_round(ward, stored)
    with pytest.raises(InputError, match="closed"):
        reading.save_answer(user, scan_form(case, no_nodule=True))
    kept = [(len(read.answer.marks), read.answer.unusable) for read in stored.reads.versions()]
    assert kept == [(0, None), (1, None), (0, "motion")]


def test_a_scan_goes_to_its_readers_and_to_those_who_may_see_results_only(ward, tmp_path):
    stored, cases = scan_round(ward, tmp_path, ("plain", "prone"), readers=READERS[:2], each=1)
    (assigned,) = reading.queues(signed_in_as(ward, READERS[0]))[0].cases
    (other,) = set(cases.values()) - {assigned}
    open_round(ward, OTHERS[:1], readers=READERS[2:5])
    enrol(ward, "idle", "reader")

    def gets(name, case, cohort="ct"):
        try:
            return bool(ct_volumes.download(signed_in_as(ward, name), cohort, case))
        except NotAllowed:
            return False

    assert [gets(READERS[0], case) for case in (assigned, other, "none")] == [True, False, False]
    assert not any(gets(name, assigned) for name in (READERS[1], READERS[2], "arbiter", "idle"))
    assert not any(
        gets(name, OTHERS[0], cohort)
        for name in ("analyst", READERS[2])
        for cohort in ("ward", "no")
    )
    assert [gets("analyst", case) for case in (other, "none")] == [True, False]
    accounts.change_account(ward, READERS[0], roles=["analyst"])
    assert not gets(READERS[0], assigned)
    rounds.close_round(ward, stored)
    assert gets(READERS[1], assigned)
    loads = [(who, entry["case"]) for who, entry in logged(ward, "scan.load")]
    assert loads == [(READERS[0], assigned), ("analyst", other), (READERS[1], assigned)]


def test_the_volume_is_in_hounsfield_units_from_the_feet_up_with_padding_as_air(ward, tmp_path):
    images = ct.series(z=[4, 2, 0], BitsStored=16, HighBit=15, PixelRepresentation=1)
    for image, slope in zip(images, (1, 2.25, 40), strict=True):
        plane = image.pixel_array.copy()
        plane[0, :2] = 30_000, -2000
        image.RescaleSlope = slope
        image.PixelData = plane.tobytes()
        image.add_new("PixelPaddingValue", "SS", 30_000)
    import_scans(ward, [ct.write(tmp_path / "in", *images)], "ct", None)
    expected = np.array(
        [image.pixel_array * image.RescaleSlope + image.RescaleIntercept for image in images[::-1]]
    )
    expected[:, 0, :2] = -1000
    assert expected.max() > 2**15
    user = signed_in_as(ward, "analyst")
    (case,) = images_of(ward, "ct").index_of
    size, slices = ct_volumes.download(user, "ct", case)
    sent = np.frombuffer(b"".join(slices), "<i2").reshape(expected.shape)
    assert np.abs(sent - np.minimum(expected, 2**15 - 1)).max() <= 0.5
    assert size == sent.nbytes
    enrol(ward, "demo-analyst", "analyst", demo=True)
    with pytest.raises(NotAllowed):
        ct_volumes.download(signed_in_as(ward, "demo-analyst"), "ct", case)


def test_what_a_reader_is_sent_depends_on_no_other_readers_marks(ward, tmp_path):
    case = scan_round(ward, tmp_path)[1]["plain"]
    before = reading.open_case(signed_in_as(ward, READERS[0]), "ct", "one", case)
    for name in READERS[1:3]:
        reading.save_answer(signed_in_as(ward, name), scan_form(case, mark(), note="Theirs"))
    reading.keep_draft(signed_in_as(ward, READERS[2]), scan_form(case, unusable="metal"))
    assert reading.open_case(signed_in_as(ward, READERS[0]), "ct", "one", case) == before
    reading.save_answer(signed_in_as(ward, READERS[0]), scan_form(case, no_nodule=True))
    analyst = signed_in_as(ward, "analyst")
    assert admin.cohort_tasks(analyst) == {"ward": "sepsis", "ct": "nodules"}
    assert admin.runs(analyst)
    rules = ConsensusRules(), ConsensusRules(votes=3), ConsensusRules(sizes=(11, 30))
    nodules = [
        admin.preview_consensus(analyst, "ct", "one", rule).summary.findings["nodule"]
        for rule in rules
    ]
    assert nodules == [1, 0, 0]


def test_a_lobe_on_the_other_side_is_refused_however_the_scan_is_stored(ward, tmp_path):
    stored, cases = scan_round(ward, tmp_path, STORED)
    user = signed_in_as(ward, READERS[0])
    for way, case in cases.items():
        across, down = np.reshape(STORED[way][1], (2, 3))[:, 0]
        x, y = 63.5 - 20 * across / 0.6, 39.5 - 20 * down / 0.9  # 20 mm to the patient's right
        right = drawn(((x - 10, y), (x + 10, y)), ((x, y - 5), (x, y + 5)))
        for message, faulty in [
            ("patient's right, but Lobe is Left lower", mark(right, laterality="right")),
            ("patient's right, but Lobe is Lingula", mark(right, lobe="lingula")),
            ("patient's right, but Laterality is Left", mark(right, lobe="right_lower")),
            ("Lobe is Left lower, but Laterality is Right", mark(laterality="right")),
        ]:
            if "patient's" in message or way == "on the side":  # where the usual mark is central
                with pytest.raises(InputError, match=f"Nodule 1: .*{message}"):
                    reading.save_answer(user, scan_form(case, faulty))
        reading.save_answer(
            user, scan_form(case, mark(right, lobe="right_lower", laterality="right"))
        )
    lobes = [
        saved.attributes["lobe"] for read in stored.reads.versions() for saved in read.answer.marks
    ]
    assert lobes == ["right_lower"] * len(STORED)
