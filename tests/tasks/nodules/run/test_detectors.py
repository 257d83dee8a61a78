"""The phantoms, the bundled detectors on them and on real CT, and `vendor check`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.support import real_data, wardproof, write_cohort
from wardproof.catalog.ct_cohorts import load_scans
from wardproof.catalog.ct_import import import_scans
from wardproof.catalog.ehr_cohorts import find_cohort, load_cohort
from wardproof.catalog.runs import last_runs, load_run, provenance_of
from wardproof.cohort.ct.phantoms import phantoms
from wardproof.cohort.ct.writing import write_series
from wardproof.pipeline.run import check_runnable, execute, obtain_run
from wardproof.pipeline.vendors import bundled_model_names, find_vendor
from wardproof.schemas.errors import InputError
from wardproof.store.checkpoints import Checkpoints
from wardproof.tasks.nodules.conformance import conformance_suite
from wardproof.tasks.nodules.run.results import MARKS_CODEC


@pytest.fixture(scope="module")
def chests():
    return list(phantoms(3, seed=1))


def test_a_phantom_shows_each_nodule_where_and_as_large_as_it_is_said_to_be():
    seen = 0
    for chest in phantoms(9, seed=1):
        series = chest.series
        for nodule in chest.nodules:
            along = np.array([np.cos(nodule.angle), np.sin(nodule.angle), 0])
            points = [
                nodule.centre + side * along * (nodule.long_mm / 2 - 1.8) for side in (-1, 0, 1)
            ]
            column, row, plane = series.to_voxels(points).round().astype(int).T
            values = series.pixels[plane, row, column] + series.slices[0].intercept
            assert (values > -700).all()
            assert (values[1] > 300) == nodule.calcified
            assert nodule.lobe.startswith("right") == (
                nodule.centre[0] < series.to_patient(np.divide(series.size, 2))[0]
            )
            seen += 1
    assert seen > 10


def test_a_phantom_depends_only_on_its_seed_and_place(chests):
    (again,) = phantoms(1, seed=1)
    (other,) = phantoms(1, seed=2)
    assert np.array_equal(again.series.pixels, chests[0].series.pixels)
    assert again.nodules == chests[0].nodules != other.nodules


def test_imported_phantoms_give_a_stored_run_that_finds_their_nodules(
    no_engine, session, chests, tmp_path
):
    for index, chest in enumerate(chests):
        (folder := tmp_path / "ct" / str(index)).mkdir(parents=True)
        for name, data in write_series(chest.series, str(index), f"synthetic-{index}"):
            (folder / name).write_bytes(data)
    record = import_scans(session, [tmp_path / "ct"], "ct", None)
    assert (record.details["short"], record.details["excluded"]) == (0, {})
    assert all(scanner.startswith("Simulated") for scanner in record.details["scanners"])
    cohort = load_scans(session, record)
    vendor = find_vendor(session, "reference-blobs")
    run = obtain_run(session, cohort, vendor, jobs=None, rerun=False).run
    assert (run.causes.tolist(), run.record.look_ahead) == ([""] * 3, "not_checked")
    assert provenance_of(run).isolation == "not isolated"
    planted = {chest.series.slices: chest.nodules for chest in chests}
    for scan, grid in enumerate(cohort.scans.grids):
        marks = run.outputs.take(run.outputs.scans == scan)
        for nodule in planted[grid.slices]:
            away = np.linalg.norm(marks.centres - nodule.centre, axis=1)
            assert away.min() < nodule.long_mm / 3
            assert marks.compositions[away.argmin()] == nodule.composition
            assert abs(marks.diameters[away.argmin()] - (nodule.long_mm + nodule.short_mm) / 2) < 2
    (stored,) = last_runs(session, cohort.cases_hash, "nodules").values()
    assert load_run(session, stored, MARKS_CODEC).hash == run.hash

    write_cohort(tmp_path / "ward", 3)
    ward = load_cohort(session, find_cohort(session, str(tmp_path / "ward")))
    with pytest.raises(InputError, match=r"for nodules, but cohort .* is for sepsis"):
        check_runnable(session, ward, vendor, rerun=False)
    with pytest.raises(InputError, match="for sepsis, but cohort ct is for nodules"):
        obtain_run(session, cohort, find_vendor(session, "reference-sirs"), jobs=1, rerun=False)


def test_vendor_check_tells_an_author_which_coordinates_or_sizes_look_wrong(
    no_engine, session, tmp_path
):
    assert bundled_model_names("nodules") == ["reference-blobs", "reference-solid"]
    suite = conformance_suite()
    vendor = find_vendor(session, "reference-solid")
    run = execute(session, vendor, suite.cases, Checkpoints(tmp_path, tmp_path), None)
    marks = run.outputs
    assert set(marks.compositions) == {"solid"}

    def faults(**changed):
        findings = suite.judge(replace(run, outputs=replace(marks, **changed)))
        return " ".join(check.text for check in findings if not check.passed)

    prone = [grid.acquisition.patient_position == "HFP" for grid in suite.cases.grids]
    shift = np.array([0, 0, 40.0])
    assert not faults()
    assert "found 0 of" in faults(centres=marks.centres + shift)
    assert "coordinates look wrong" in faults(centres=marks.centres + shift)
    assert "position HFP" in faults(centres=marks.centres + np.outer(prone, shift)[marks.scans])
    assert "output.radius" in faults(diameters=marks.diameters / 2)


def test_vendor_check_passes_the_reference_container(engine, base_image):
    output = wardproof("vendor", "check", "reference-blobs").stdout
    assert "It answered for 4 of 4 synthetic scans" in output


def test_the_detector_finds_the_nodule_that_lidc_radiologists_marked(no_engine, session):
    data = real_data("lidc", "doi:10.7937/K9/TCIA.2015.LO9QL9SX")
    cohort = load_scans(session, import_scans(session, [data / "LIDC-IDRI-0001.tar.xz"], "a", None))
    vendor = find_vendor(session, "reference-solid")
    marks = obtain_run(session, cohort, vendor, jobs=None, rerun=False).run.outputs
    theirs = pd.read_csv(data / "marks_lps.csv").head(4)[["x_mm", "y_mm", "z_mm"]].mean()
    assert np.linalg.norm(marks.centres - theirs.to_numpy(), axis=1).min() < 5
