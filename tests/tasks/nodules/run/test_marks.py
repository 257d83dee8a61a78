"""Every format that a nodule vendor can write in text, and every way to get one wrong."""

import json
import re
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from tests.support import write_manifest
from tests.tasks.nodules.run.scans import BRIGHT, detector, entered, images_of, placed, scans_of
from wardproof import read_results, schemas
from wardproof.cohort.ct.writing import uid_of
from wardproof.files.settings import read_settings
from wardproof.schemas.base import digest
from wardproof.schemas.errors import InputError
from wardproof.schemas.runs import Run, RunRecord
from wardproof.schemas.vendor import Manifest, Vendor
from wardproof.tasks.nodules.run.results import result_documents
from wardproof.tasks.nodules.schemas.results import NoduleResults

SCANS = scans_of(5)  # the last has no nodule
IDS = SCANS.case_ids.tolist()
PUBLISHED = Path(schemas.__file__).with_name("published")
KINDS = [
    {"diameter": 6.0, "score": 0.75, "composition": "part_solid", "lobe": "right_upper"},
    {"diameter": 9.0, "score": 0.5, "composition": "ground_glass", "lobe": "left_lower"},
]


def truth_of(scan):
    images = images_of(SCANS, scan)
    centres = (dict(zip("xyz", placed(images[z], x, y), strict=True)) for x, y, z in BRIGHT)
    return [centre | kind for centre, kind in zip(centres, KINDS, strict=True)]


TRUTH = {name: truth_of(scan) if scan < 4 else [] for scan, name in enumerate(IDS)}
WORDS = {"score": "p", "composition": "kind", "lobe": "lobe"}
XYZ = {"centre": ["x", "y", "z"], "diameter": "diameter"} | {
    field: field for field in ("score", "composition", "lobe")
}


def standard(marks_by_scan=TRUTH):
    scans = [{"scan_id": name, "nodules": marks} for name, marks in marks_by_scan.items()]
    return json.dumps({"format": 1, "task": "nodules", "scans": scans})


def tag(name, inside="", **attributes):
    text = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<{name}{text}>{''.join(inside)}</{name}>"


def standard_xml():
    scans = [
        tag("scan", [tag("nodule", **mark) for mark in marks], scan_id=scan_id)
        for scan_id, marks in TRUTH.items()
    ]
    return {"a.xml": tag("results", scans, format=1, task="nodules")}, None


def luna16():
    rows = [
        ",".join(map(str, [uid_of(name, "series"), *mark.values()]))
        for name, marks in TRUTH.items()
        for mark in marks
    ]
    text = "\n".join(["seriesuid,coordX,coordY,coordZ,diameter_mm,p,kind,lobe", *rows])
    columns = {"centre": ["coordX", "coordY", "coordZ"], "diameter": "diameter_mm", **WORDS}
    return {"a.csv": text}, {
        "format": "csv",
        "scan": "seriesuid",
        "unlisted": "no_nodules",
    } | columns


def european_ras_csv():
    vendor_words = {
        "part_solid": "2",
        "ground_glass": "Non-Solid",
        "right_upper": "2",
        "left_lower": "LLL",
    }
    rows = [f"/input/{IDS[4]};;;;;;;;"]
    for name, mark in ((name, mark) for name, marks in TRUTH.items() for mark in marks):
        cells = [
            -mark["x"],
            -mark["y"],
            mark["z"],
            mark["diameter"] + 1,
            mark["diameter"] - 1,
            mark["score"],
        ]
        cells = [str(cell).replace(".", ",") for cell in cells] + [
            vendor_words[mark["composition"]],
            vendor_words[mark["lobe"]],
        ]
        rows.append(";".join([f"/input/{name}", *cells]))
    return {"out/a.CSV": "\r\n".join(["\ufeffCase;R;A;S;Long;Short;P;Kind;Lobe", *rows])}, {
        **{"format": "csv", "scan": "case", "centre": ["r", "a", "s"], "coordinates": "ras"},
        **{
            "diameter": ["long", "short"],
            "words": {"2": "part_solid", "lobe=2": "right_upper", "-2": "unknown"},
        },
        **WORDS,
    }


def voxel_files():
    rows = [
        f'"[{x}, {y}, {z + 1}]",{mark["diameter"] / 2},{mark["score"]},'
        f"{mark['composition']},{mark['lobe']}\n"
        for (x, y, z), mark in zip(BRIGHT, KINDS, strict=True)
    ]
    files = {
        f"{scan_id}/found.csv": "ijk,r,p,kind,lobe\n" + "".join(rows[: len(marks)])
        for scan_id, marks in TRUTH.items()
    }
    place = {"centre": "ijk", "coordinates": "voxels", "first_voxel": [0, 0, 1]}
    return files, {"format": "csv", "radius": "r", **place, **WORDS}


def nested_json():
    def as_finding(mark):
        decoy = {"outline": [{"x": 0, "y": 0, "z": 0}]}
        return mark | decoy | {"where": {"mm": [mark["x"], mark["y"], mark["z"]]}}

    studies = [
        {
            "study": {"uid": uid_of(scan_id, "study")},
            "ai": {"findings": list(map(as_finding, marks))},
        }
        for scan_id, marks in TRUTH.items()
    ]
    named = {"format": "json", "scan": "study.uid", "nodules": "findings"}
    return {"a.json": json.dumps({"studies": studies})}, XYZ | named | {"centre": "where.mm"}


def keyed_json():
    document = {
        scan_id: [list(mark.values()) for mark in marks] for scan_id, marks in TRUTH.items()
    } | {"warnings": []}
    fields = {"centre": list("012"), "diameter": "3", "score": "4", "composition": "5", "lobe": "6"}
    return {"a.json": json.dumps(document)}, {"format": "json"} | fields


def wrapped_json():
    named = {"format": "json", "nodules": "results"}
    return {"a.json": json.dumps({"version": [1, 2], "results": TRUTH})}, XYZ | named


def json_files():
    return {f"{scan_id}_ai.json": json.dumps(marks) for scan_id, marks in TRUTH.items()}, {
        "format": "json"
    } | XYZ


def own_xml():
    def lesion(mark):
        centre = tag("Centre", **{field: mark[field] for field in "xyz"})
        return tag("Lesion", [centre, *(tag(field, str(mark[field])) for field in KINDS[0])])

    cases = [
        tag("Case", [tag("Id", scan_id), *map(lesion, marks)]) for scan_id, marks in TRUTH.items()
    ]
    named = {"format": "xml", "scan": "Id", "nodules": "Case.Lesion"}
    centre = {"centre": [f"Centre.{axis}" for axis in "xyz"]}
    return {"a.xml": tag("Report", cases, xmlns="urn:acme")}, XYZ | named | centre


def standard_json():
    return {"a.json": standard()}, None


def both_standard_forms():
    return standard_json()[0] | standard_xml()[0], None


FORMATS = [
    *(standard_json, standard_xml, both_standard_forms, luna16, european_ras_csv, voxel_files),
    *(nested_json, keyed_json, wrapped_json, json_files, own_xml),
]


def rows_of(marks):
    columns = (column.tolist() for column in vars(marks).values())
    return [(scan, *centre, *rest) for scan, centre, *rest in zip(*columns, strict=True)]


WANTED = sorted(
    (scan, *mark.values()) for scan, marks in enumerate(TRUTH.values()) for mark in marks
)


@pytest.mark.parametrize("write", FORMATS)
def test_every_format_gives_the_same_marks_in_every_patient_position(write):
    files, mapping = write()
    marks, causes, seen = entered(SCANS, files, output=mapping)
    assert (causes, seen) == ([""] * 5, [])
    assert rows_of(marks) == WANTED


@settings(max_examples=150)
@given(st.sampled_from(FORMATS), st.data())
def test_damaged_output_gets_causes_and_never_an_error(write, data):
    files, mapping = write()
    name = data.draw(st.sampled_from(sorted(files)))
    parts = re.findall(r"[\w.-]+|.", files[name], flags=re.DOTALL)
    junk = [
        "",
        "NaN",
        "1e999",
        "9" * 400,
        "null",
        "true",
        "[]",
        "{}",
        "[[1]]",
        '"',
        "<",
        "\0",
        "-1",
    ]
    for _ in range(data.draw(st.integers(1, 3))):
        parts[data.draw(st.integers(0, len(parts) - 1))] = data.draw(st.sampled_from(junk))
    marks, causes, _ = entered(SCANS, files | {name: "".join(parts)}, output=mapping)
    for scan, centre in zip(marks.scans, marks.centres, strict=True):
        assert not causes[scan]
        assert SCANS.grids[scan].contains(centre)
    assert not (np.abs(marks.scores - 0.5) > 0.5).any()


@given(st.randoms())
@settings(max_examples=20)
def test_the_order_of_a_vendors_marks_changes_nothing(random):
    tied = {
        scan_id: marks + [mark | {"score": 0.25} for mark in marks]
        for scan_id, marks in TRUTH.items()
    }
    shuffled = {
        scan_id: random.sample(tied[scan_id], len(tied[scan_id]))
        for scan_id in random.sample(IDS, 5)
    }
    first, second = (entered(SCANS, {"a.json": standard(marks)})[0] for marks in (tied, shuffled))
    assert rows_of(first) == rows_of(second)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"z": -301.3}, "mark_outside"),
        ({"x": 1e308}, "mark_outside"),
        ({"x": None}, "bad_mark"),
        ({"x": "12"}, "bad_mark"),
        ({"diameter": -1}, "bad_mark"),
        ({"diameter": float("nan")}, "bad_mark"),
        ({"score": float("nan")}, "score_not_a_number"),
        ({"score": True}, "score_not_a_number"),
        ({"score": None}, "score_not_a_number"),
        ({"score": 1.01}, "score_out_of_range"),
        ({"composition": "subsolid"}, "unknown_word"),
        ({"diametre": 5}, "malformed_output"),
        ({"z": -301.2}, ""),
    ],
)
def test_one_bad_mark_costs_its_scan_every_mark_and_no_other_scan_any(change, cause):
    first, second = TRUTH[IDS[1]]
    marks, causes, _ = entered(
        SCANS, {"a.json": standard(TRUTH | {IDS[1]: [first | change, second]})}
    )
    assert causes == ["", cause, "", "", ""]
    assert np.bincount(marks.scans).tolist() == [2, 0 if cause else 2, 2, 2]


def test_too_many_marks_and_two_different_answers_are_faults():
    files = {
        "a.json": standard(TRUTH | {IDS[0]: TRUTH[IDS[0]] * 501, IDS[1]: TRUTH[IDS[1]] * 500}),
        "b.json": standard({IDS[2]: TRUTH[IDS[2]][:1], "another": []}),
    }
    _, causes, seen = entered(SCANS, files)
    assert causes == ["too_many_marks", "", "repeated_scan", "", ""]
    assert "unknown_scan" in seen


def test_scores_are_optional_unless_a_threshold_needs_them():
    bare = {
        "a.json": standard(
            {
                scan_id: [{axis: mark[axis] for axis in "xyz"} for mark in marks]
                for scan_id, marks in TRUTH.items()
            }
        )
    }
    marks, causes, _ = entered(SCANS, bare)
    assert not any(causes)
    assert np.isnan(marks.scores).tolist() == [True] * 8
    assert not marks.diameters.any()
    assert entered(SCANS, bare, threshold=0.5)[1] == [*["score_not_a_number"] * 4, ""]


ONE = IDS[0]
TABLE = {"format": "csv", "scan": "id", "centre": list("xyz")}
TRUSTED = TABLE | {"unlisted": "no_nodules"}
LISTED = {"format": "json", "nodules": "found", "centre": list("xyz")}
HELD = LISTED | {"format": "xml"}


def element(inside):
    return tag("results", tag("scan", inside, scan_id=ONE), format=1)


def entry(**scan):
    return json.dumps({"format": 1, "scans": [{"scan_id": ONE} | scan]})


@pytest.mark.parametrize(
    ("mapping", "name", "text", "cause"),
    [
        (None, "a.json", entry(nodules=[]), ""),
        (None, "a.json", entry(), "malformed_output"),
        (None, "a.json", entry(nodules=None), "malformed_output"),
        (None, "a.json", entry(nodules=[], cause="crashed"), "declined"),
        (None, "a.json", entry(nodules=[], error="no GPU"), "malformed_output"),
        (None, "a.json", standard({}), "missing_scan"),
        (None, "a.txt", entry(nodules=[]), "no_output"),
        (None, "a.xml", element(""), ""),
        (None, "a.xml", element("failed"), "malformed_output"),
        (None, "a.xml", element("<mark/>"), "malformed_output"),
        (TABLE, "a.csv", f"id,x,y,z\n{ONE},,,", ""),
        (TABLE, "a.csv", f"id,x,y,z\n{ONE},NaN,NaN,NaN", "bad_mark"),
        (TABLE, "a.csv", "id,x,y,z\n", "missing_scan"),
        (TRUSTED, "a.csv", "id,x,y,z\n", ""),
        (TRUSTED, "a.csv", "", "malformed_output"),
        (TRUSTED, "a.csv", "id,x,y,z\n1.2.3,1,2,3", "unknown_scan"),
        (TRUSTED, "a.log", "id,x,y,z\n", "no_output"),
        (LISTED, f"{ONE}.json", '{"found": []}', ""),
        (LISTED, f"{ONE}.json", '{"found": null}', "malformed_output"),
        (LISTED, f"{ONE}.json", '{"error": "no GPU", "warnings": []}', "malformed_output"),
        (LISTED, f"{ONE}.json", '{"found": [{"X": 1, "Y": 2, "Z": 3}]}', "malformed_output"),
        (HELD, f"{ONE}.xml", "<report><found/></report>", ""),
        (HELD, f"{ONE}.xml", "<report><error/></report>", "malformed_output"),
        (HELD, f"{ONE}.xml", "<report><found>failed</found></report>", "malformed_output"),
        (HELD, f"{ONE}.xml", "<!DOCTYPE found []><found/>", "xml_entities"),
    ],
)
def test_no_nodules_is_told_apart_from_no_answer(mapping, name, text, cause):
    marks, causes, _ = entered(scans_of(1), {name: text}, output=mapping)
    assert (len(marks), causes) == (0, [cause])


def test_the_standard_result_meets_both_schemas_and_reads_back(tmp_path):
    bare = [{axis: mark[axis] for axis in "xyz"} for mark in TRUTH[IDS[2]]]
    marks_by_scan = {
        scan_id: marks for scan_id, marks in (TRUTH | {IDS[2]: bare}).items() if scan_id != IDS[1]
    }
    marks, causes, _ = entered(SCANS, {"a.json": standard(marks_by_scan)})
    record = RunRecord(
        vendor=Vendor(manifest=Manifest(**detector(scale=[0, 10])), image_id=None),
        **{"sandbox": None, "audit": None, "faults": (), "own_alerts": False},
        look_ahead="not_checked",
    )
    run = Run(record, marks, np.array(causes), "")
    as_json, as_xml = result_documents({"synthetic": True}, np.array(list("abcde")), run)
    schema = json.loads((PUBLISHED / "nodules-1.schema.json").read_text())
    assert schema.items() >= NoduleResults.model_json_schema().items()
    jsonschema.validate(document := json.loads(as_json), schema)
    etree.XMLSchema(file=PUBLISHED / "nodules-1.xsd").assertValid(etree.fromstring(as_xml))
    for name, data in {"a.json": as_json, "a.xml": as_xml}.items():
        (tmp_path / name).write_bytes(data)
        assert read_results(tmp_path / name) == document
    assert (document["synthetic"], document["scale_high"], document["threshold"]) == (True, 10, 0)
    assert document["scans"][:2] == [
        {"scan_id": "a", "nodules": TRUTH[IDS[0]]},
        {"scan_id": "b", "cause": "missing_scan", "nodules": []},
    ]
    assert document["scans"][2]["nodules"] == bare[::-1]


@pytest.mark.parametrize(
    ("fields", "threshold"), [({}, 0), ({"scale": [-5, 5]}, -5), ({"threshold": 0.5}, 0.5)]
)
def test_with_no_threshold_every_mark_counts_and_a_stored_manifest_reads_back(fields, threshold):
    manifest = Manifest(**detector(output=luna16()[1], **fields))
    assert (manifest.threshold, manifest.variables) == (threshold, ())
    assert digest(Manifest.model_validate(manifest.model_dump(mode="json"))) == digest(manifest)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"variables": ["HR"]}, r"line \d+: variables: a nodule vendor is given images"),
        ({"contract": "hourly"}, "contract: a nodule vendor reads files; write batch"),
        ({"output": TABLE | {"center": "c"}}, "center is not a setting for nodules. Use centre"),
        ({"output": TABLE | {"centre": ["x", "y"]}}, "give centre as three fields"),
        ({"output": TABLE | {"coordinates": "voxels"}}, "first_voxel"),
        ({"output": TABLE | {"words": {"a": "hazy"}}}, r"line \d+: output.words.a: .*ground_glass"),
        ({"output": {"format": "sr", "centre": "c"}}, "needs no centre"),
        ({"output": {"format": "json", "centre": "c", "unlisted": "no_nodules"}}, "add scan"),
        ({"output": {"format": "xml", "centre": "c"}}, "name the element"),
    ],
)
def test_a_bad_manifest_gets_its_place_and_remedy(tmp_path, fields, message):
    with pytest.raises(InputError, match=message):
        read_settings(write_manifest(tmp_path, detector(**fields)), Manifest)
