import re
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
import pydicom
import pytest
from dicomanonymizer.dicom_anonymization_databases import dicomfields_2026c as profile
from pydicom import DataElement, Dataset
from pydicom.datadict import dictionary_VR
from pydicom.tag import Tag

from tests import ct
from tests.support import COMMAND, wardproof
from tests.ward import every_byte, logged
from wardproof.catalog.cohort_kinds import export_cohort
from wardproof.catalog.ct_import import import_scans
from wardproof.cohort.ct.reading import read_image

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PLANTS = {"DA": "19470823", "DT": "19470823131415", "TM": "131415.926", "AS": "077Y"}
PLANTS |= {"UI": f"{ct.ROOT_UID}.5", "DS": "88417766", "IS": "88417766", "US": 0x5A5A}
NEEDLES = [
    b"ZZYZX",
    b"QUORRA",
    b"MRN8841",
    b"ACC5521",
    b"19470823",
    b"131415.9",
    b"077Y",
    b"88417766",
    b".498.77123",
]
TABLE = [Tag(entry[:2]) for entry in profile.ALL_TAGS if len(entry) == 2]


def plants(depth):
    """Every attribute of the profile's table, with the whole again inside sequences."""
    dataset = Dataset()
    inner = plants(depth - 1) if depth else Dataset()
    for tag in TABLE:
        if tag.group <= 2:
            continue
        vr = dictionary_VR(tag)[:2] if pydicom.datadict.dictionary_has_tag(tag) else "LO"
        small = Dataset()
        small.PatientName = "ZZYZX"
        value = b"ZZYZX " if vr[0] == "O" or vr == "UN" else PLANTS.get(vr, "ZZYZX")
        dataset.add(DataElement(tag, vr, [small] if vr == "SQ" else value))
    dataset.ReferencedImageSequence = [inner]
    dataset.ProcedureCodeSequence = [inner]  # this one is in no table
    block = dataset.private_block(0x0029, "ZZYZX", create=True)
    block.add_new(0x10, "LO", "QUORRA")
    block.add_new(0x11, "SQ", [Dataset()])
    for tag in (0x5000_3000, 0x6000_3000, 0x6002_3000):
        dataset.add_new(tag, "OW", b"ZZYZX ")
    dataset.add_new(0x6000_4000, "LT", "ZZYZX")
    return dataset


def planted():
    images = ct.series()
    everything = plants(2)
    for image in images:
        for element in everything:
            if element.tag not in image:
                image.add(element)
        image.ManufacturerModelName = "Force Zzyzx"
        image.ConvolutionKernel = "19470823"
        image.Manufacturer = "Siemens for Quorra"
        image.SoftwareVersions = "ZZYZX"
        image.KVP = "88417766"
        image.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL", "ZZYZX"]
        image.PatientPosition = "ZZYZX"
        image.BodyPartExamined = "CHEST ZZYZX"
        image.SOPInstanceUID += ".088417766"  # not valid, so pydicom would quote it
        image.preamble = b"ZZYZX".ljust(128)
        image.file_meta.SourceApplicationEntityTitle = "ZZYZX"
        # An old kind of overlay, in the bits above those stored.
        image.PixelData = (np.frombuffer(image.PixelData, "<u2") | 0x8000).tobytes()
    return images


def assert_clean(*folders, printed=""):
    names = " ".join(
        str(path.relative_to(folder)) for folder in folders for path in folder.rglob("*")
    )
    everything = (every_byte(*folders) + names.encode() + printed.encode()).upper()
    assert [needle for needle in NEEDLES if needle in everything] == []


def test_an_identifier_in_every_attribute_of_the_profile_is_in_no_byte_afterwards(tmp_path):
    images = planted()
    source = ct.write(tmp_path / "in", *images, *ct.series(2, z=[0]))
    assert all(needle in every_byte(source).upper() for needle in NEEDLES)
    assert len(TABLE) > 600
    done = wardproof("cohort", "import", source, "--format", "dicom", "--name", "ct")
    wardproof("cohort", "export", "ct", tmp_path / "out")
    assert_clean(
        tmp_path / "workspace",
        tmp_path / "keys",
        tmp_path / "out",
        printed=done.stdout + done.stderr,
    )
    exports = ct.read_folder(tmp_path / "out")
    assert [image.PixelData for image in exports] == [image.PixelData for image in ct.series()]
    first = exports[0]
    removed, emptied = (
        {Tag(entry[:2]) for entry in tags} for tags in (profile.X_TAGS, profile.Z_TAGS)
    )
    assert not any(element.tag in removed or element.tag.is_private for element in first.iterall())
    assert all(element.is_empty for element in first.iterall() if element.tag in emptied)
    replaced = {
        element.keyword
        for element in first.iterall()
        if element.tag in TABLE and not element.is_empty
    }
    uids = {"StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID"}
    assert replaced == {"PatientID", "ContrastBolusAgent", *uids}
    assert [len({image.get(keyword) for image in exports}) for keyword in sorted(uids)] == [
        1,
        12,
        1,
        1,
    ]
    assert all(
        image.file_meta.MediaStorageSOPInstanceUID == image.SOPInstanceUID for image in exports
    )
    assert (first.preamble, first.PatientIdentityRemoved, first.Manufacturer) == (
        bytes(128),
        "YES",
        "SIEMENS",
    )


def test_the_scanner_is_kept_and_each_import_has_codes_of_its_own(session, tmp_path):
    source = ct.write(tmp_path / "in", *ct.series(PatientID="synthetic-1"))
    for name in "ab":
        assert import_scans(session, [source], name, None).details["synthetic"]
        export_cohort(session, name, tmp_path / name)
    first, second = (ct.read_folder(tmp_path / name)[0] for name in "ab")
    assert (first.ManufacturerModelName, first.ConvolutionKernel) == ("SOMATOM Force", "Br59d")
    assert (
        first.PatientID != second.PatientID,
        first.SeriesInstanceUID != second.SeriesInstanceUID,
    ) == (True, True)
    marks = tmp_path / "marks.csv"
    marks.write_text(
        f"seriesuid,coordX,coordY,coordZ,diameter_mm\n{first.SeriesInstanceUID},0,0,-90,6"
    )
    scored = wardproof(
        "score-nodules", marks, marks, "--rule", "overlap", "--scans", tmp_path / "a/scans.csv"
    )
    assert re.search("True positives +1", scored.stdout)


@contextmanager
def receiver(*senders):
    named = [argument for sender in senders for argument in ("--sender", sender)]
    command = [*COMMAND, "cohort", "receive", "--name", "ct", "--port", "0", *named]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            process.port = re.search(r"on 127.0.0.1, port (\d+)", process.stdout.readline())[1]
            yield process
        finally:
            process.kill()


def send(process, files, title="PACS", called="WARDPROOF"):
    command = [
        ct.tool("storescu"),
        "--verbose",
        "-aet",
        title,
        "-aec",
        called,
        "127.0.0.1",
        process.port,
        *files,
    ]
    # storescu's exit status can be 0 when an image was not stored, so count the acknowledgements.
    done = subprocess.run(command, capture_output=True, timeout=60)
    return (done.stdout + done.stderr).count(b"Store Response (Success)") == len(files)


def test_the_receiver_takes_only_named_senders_and_a_kill_loses_no_acknowledged_image(
    session, tmp_path
):
    files = sorted(ct.write(tmp_path / "in", *planted()).glob("*/*"))
    with receiver("PACS@127.0.0.1", "FAR@127.0.0.2") as first:
        assert not send(first, files, title="OTHER")
        assert not send(first, files, title="FAR")
        assert not send(first, files, called="OTHER")
        assert not list(session.root.rglob("*.image"))
        assert send(first, files[:7])
        assert (
            "Stop it first"
            in wardproof("cohort", "receive", "--name", "ct", "--finish", status=2).stderr
        )
    assert len(list(session.root.rglob("*.image"))) == 7
    assert_clean(session.root, tmp_path / "keys")
    assert (
        "Images wait as: ct"
        in wardproof("cohort", "receive", "--name", "typo", "--finish", status=2).stderr
    )
    broken = planted()[8]
    broken.PixelData = b"00"
    (tmp_path / "broken").write_bytes(ct.encoded(broken))
    with receiver("PACS@127.0.0.1") as second:
        assert not send(second, [tmp_path / "broken"])
        assert len(list(session.root.rglob("*.image"))) == 7
        assert send(second, files[5:])
        second.send_signal(signal.SIGINT)
        printed = "".join(second.communicate(timeout=60))
        assert second.returncode == 0
    assert (
        "1 CT scan of 1 patient"
        in wardproof("cohort", "receive", "--name", "ct", "--finish").stdout
    )
    export_cohort(session, "ct", tmp_path / "out")
    assert ct.in_space(ct.read_folder(tmp_path / "out")) == ct.in_space(ct.series())
    assert_clean(session.root, tmp_path / "keys", tmp_path / "out", printed=printed)
    assert not list(session.root.rglob("*.image"))
    assert [details["sender"] for _, details in logged(session, "cohort.refuse")] == [
        "OTHER@127.0.0.1",
        "FAR@127.0.0.1",
        "PACS@127.0.0.1",
    ]


@pytest.mark.parametrize(
    "model", ["Force Wu", "ZzyzxQuorra", "Mercy CT", "Okafor lung", "05Mar2024", "Force <b>"]
)
def test_a_model_name_that_could_identify_is_dropped(model):
    people = {
        "OperatorsName": "Li^Wu",
        "InstitutionName": "Mercy General",
        "RequestingPhysician": "Okafor",
    }
    for name, kept in ((model, ""), ("LightSpeed16", "LightSpeed16")):
        (image,) = ct.series(z=[0], ManufacturerModelName=name, **people)
        assert read_image(ct.encoded(image)).header.acquisition.model == kept
