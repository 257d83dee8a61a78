"""Structured reports as highdicom writes them, and as DCMTK writes them again."""

import io
import shutil
import subprocess

import highdicom as hd
import numpy as np
import pytest
from highdicom import sr
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from tests.support import skip_or_fail
from tests.tasks.nodules.run.scans import entered, images_of, placed, scans_of

SCANS = scans_of(4)
IMAGES = [images_of(SCANS, scan) for scan in range(4)]
COLUMN = 11
ROW = 7
SLICE = 2
PIXEL = np.array([COLUMN + 0.5, ROW + 0.5])
MM = np.array([1 / 1.25, 1 / 0.75])  # in columns and rows
SCT = codes.SCT
MILLIMETRE = codes.UCUM.Millimeter
CENTIMETRE = Code("cm", "UCUM", "cm")


def centre(scan):
    return np.array(placed(IMAGES[scan][SLICE], COLUMN, ROW))


def source(scan, z=SLICE):
    return sr.SourceImageForRegion.from_source_image(IMAGES[scan][z])


def region(scan, kind, offsets, z=SLICE):
    return sr.ImageRegion(kind, PIXEL + MM * offsets, source(scan, z))


def in_space(scan, kind, offsets):
    return sr.ImageRegion3D(kind, centre(scan) + offsets, IMAGES[scan][0].FrameOfReferenceUID)


def group(kind=sr.PlanarROIMeasurementsAndQualitativeEvaluations, **fields):
    identifier = sr.TrackingIdentifier(uid=hd.UID(), identifier="finding")
    return kind(tracking_identifier=identifier, **{"finding_type": SCT.Nodule} | fields)


def point(scan, **fields):
    return group(referenced_region=region(scan, "POINT", [[0, 0]]), **fields)


def summary():
    evaluations = [sr.QualitativeEvaluation(codes.DCM.Impression, codes.DCM.NoAbnormality)]
    kind = sr.MeasurementsAndQualitativeEvaluations
    return group(kind, finding_type=None, qualitative_evaluations=evaluations)


def axes(scan):
    def line(name, length, ends):
        image = source(scan)
        drawn = [sr.CoordinatesForMeasurement("POLYLINE", PIXEL + MM * ends, image)]
        return sr.Measurement(name, length, CENTIMETRE, referenced_coordinates=drawn)

    lines = [
        line(SCT.LongAxis, 0.8, [[-4, 0], [4, 0]]),
        line(SCT.ShortAxis, 0.4, [[1, -2], [1, 2]]),
    ]
    return group(sr.MeasurementsAndQualitativeEvaluations, measurements=lines)


def report(scan, groups):
    device = sr.DeviceObserverIdentifyingAttributes(uid=hd.UID())
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.LN.CTUnspecifiedBodyRegion,
        imaging_measurements=groups,
    )
    document = sr.Comprehensive3DSR(
        IMAGES[scan], content, hd.UID(), 2, hd.UID(), 1, manufacturer="A"
    )
    document.save_as(file := io.BytesIO())
    return file.getvalue()


def read(data, **mapping):
    marks, causes, _ = entered(scans_of(1), {"sr.dcm": data}, output={"format": "sr"} | mapping)
    return marks, causes[0]


DIAMOND = np.array([[-4, 0], [0, 2], [4, 0], [0, -2], [-4, 0]])
CROSS = np.array([[-4, 0, 0], [4, 0, 0], [0, -2, 0], [0, 2, 0]])
VOLUME = sr.VolumetricROIMeasurementsAndQualitativeEvaluations
SIX_MM = {
    "point and diameter": lambda scan: point(
        scan, measurements=[sr.Measurement(SCT.Diameter, 6, MILLIMETRE)]
    ),
    "point and radius": lambda scan: point(
        scan, measurements=[sr.Measurement(SCT.Radius, 3, MILLIMETRE)]
    ),
    "circle": lambda scan: group(referenced_region=region(scan, "CIRCLE", [[0, 0], [0, 3]])),
    "ellipse": lambda scan: group(referenced_region=region(scan, "ELLIPSE", CROSS[:, :2])),
    "outline": lambda scan: group(referenced_region=region(scan, "POLYLINE", DIAMOND)),
    "outlines": lambda scan: group(
        VOLUME,
        referenced_regions=[
            region(scan, "POLYLINE", DIAMOND / (1 + abs(offset)), SLICE + offset)
            for offset in (-1, 0, 1)
        ],
    ),
    "axes in centimetres": axes,
    "polygon in space": lambda scan: group(
        referenced_region=in_space(scan, "POLYGON", np.pad(DIAMOND, [(0, 0), (0, 1)]))
    ),
    "ellipsoid": lambda scan: group(
        VOLUME,
        referenced_volume_surface=sr.VolumeSurface(
            "ELLIPSOID",
            [centre(scan) + np.vstack([[[0, 0, -5], [0, 0, 5]], CROSS])],
            IMAGES[scan][0].FrameOfReferenceUID,
            source_images=[sr.SourceImageForSegmentation.from_source_image(IMAGES[scan][0])],
        ),
    ),
}


def test_every_graphic_gives_the_same_mark_in_every_patient_position():
    files = {
        f"{scan}.dcm": report(scan, [make(scan) for make in SIX_MM.values()]) for scan in range(4)
    }
    IMAGES[0][0].save_as(picture := io.BytesIO())
    files["picture.dcm"] = picture.getvalue()
    marks, causes, seen = entered(SCANS, files, output={"format": "sr"})
    assert (causes, seen) == ([""] * 4, [])
    assert np.bincount(marks.scans).tolist() == [len(SIX_MM)] * 4
    np.testing.assert_allclose(marks.centres, [centre(scan) for scan in marks.scans], atol=1e-4)
    np.testing.assert_allclose(marks.diameters, 6, atol=1e-4)
    assert np.isnan(marks.scores).all()


def coded():
    vendor_code = Code("T2", "99ACME", "mixed")
    return [
        point(
            0,
            finding_type=Code("M-03010", "SRT", "Nodule"),
            finding_sites=[sr.FindingSite(SCT.UpperLobeOfLung, laterality=SCT.Left)],
            qualitative_evaluations=[
                sr.QualitativeEvaluation(Code("T", "99ACME", "type"), vendor_code)
            ],
            measurements=[sr.Measurement(codes.DCM.CertaintyOfFinding, 80, codes.UCUM.Percent)],
        ),
        group(
            referenced_region=in_space(0, "POINT", [[1, 0, 0]]),
            finding_type=Code("RID50153", "RadLex", "non-solid pulmonary nodule"),
            finding_sites=[sr.FindingSite(SCT.MiddleLobeOfRightLung)],
            measurements=[sr.Measurement(codes.DCM.CertaintyOfFinding, 35, codes.UCUM.Percent)],
        ),
        point(0, finding_type=Code("AO", "99ACME", "aorta")),
        summary(),
    ]


def by_dcmtk(data, folder, *options):
    if not shutil.which("xml2dsr"):
        skip_or_fail("DCMTK is not installed.")
    (folder / "a.dcm").write_bytes(data)
    for command in (["dsr2xml", "a.dcm", "a.xml"], ["xml2dsr", *options, "a.xml", "b.dcm"]):
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return (folder / "b.dcm").read_bytes()


@pytest.mark.parametrize("dcmtk", [None, "+te", "+ti"])
def test_codes_give_the_kind_of_finding_its_composition_lobe_and_score(tmp_path, dcmtk):
    data = report(0, coded())
    words = {"99ACME:T2": "part_solid", "99acme:AO": "not_nodule"}
    marks, causes, _ = entered(
        scans_of(1),
        {"a.dcm": by_dcmtk(data, tmp_path, dcmtk) if dcmtk else data},
        output={"format": "sr", "score": "DCM:111012", "words": words},
        scale=[0, 100],
    )
    assert causes == [""]
    np.testing.assert_allclose(marks.centres - centre(0), [[0, 0, 0], [1, 0, 0]], atol=1e-4)
    assert marks.scores.tolist() == [80, 35]
    assert marks.compositions.tolist() == ["part_solid", "ground_glass"]
    assert marks.lobes.tolist() == ["left_upper", "right_middle"]


@pytest.mark.parametrize("undefined_lengths", [False, True])
def test_a_report_that_is_cut_short_is_never_read_as_fewer_nodules(tmp_path, undefined_lengths):
    data = report(0, [point(0), point(0)])
    data = by_dcmtk(data, tmp_path, "-e") if undefined_lengths else data
    assert len(read(data)[0]) == 2
    items = [offset for offset in range(len(data)) if data.startswith(b"\xfe\xff", offset)]
    for end in [0, 100, *items[::3], *items[-6:], len(data) - 1]:
        marks, cause = read(data[:end])
        assert cause == "malformed_output" or len(marks) == 2, end


def elsewhere():
    return group(referenced_region=sr.ImageRegion3D("POINT", centre(0)[None], hd.UID()))


def measured(*lengths):
    return point(0, measurements=[sr.Measurement(*length) for length in lengths])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (summary, ""),
        (lambda: point(0, finding_type=SCT.Mass), "unknown_finding"),
        (lambda: group(sr.MeasurementsAndQualitativeEvaluations), "bad_mark"),
        (lambda: measured((SCT.Diameter, 6, Code("{pixels}", "UCUM", "pixels"))), "bad_mark"),
        (lambda: measured(*[(SCT.LongAxis, size, MILLIMETRE) for size in (9, 4)]), "bad_mark"),
        (lambda: group(referenced_region=region(0, "POINT", [[20, 0]])), "mark_outside"),
        (elsewhere, "unknown_image"),
    ],
)
def test_a_report_with_no_usable_nodule_says_none_or_has_a_cause(make, cause):
    marks, actual = read(report(0, [make()]))
    assert (len(marks), actual) == (0, cause)


def test_a_report_must_be_of_this_scan_and_have_its_measurements_and_scores():
    assert read(report(1, [point(1)]))[1] == "unknown_scan"
    data = report(0, [point(0)])
    assert read(data.replace(b"126010", b"126011"))[1] == "malformed_output"
    assert read(data, score="DCM:111012")[1] == "score_not_a_number"
    image = IMAGES[0][SLICE].SOPInstanceUID.encode()
    assert read(data.replace(image, b"1" + image[1:]))[1] == "unknown_image"
