"""Inputs beyond each limit, the reader that each is given to, and what that must say."""

import gzip
import io
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from pydicom import encaps, uid

from tests import ct
from tests.support import timeline_of
from tests.tasks.nodules.run.scans import entered, scans_of
from wardproof.annotation.ct.forms import read_form
from wardproof.annotation.ct.lidc import LidcFile
from wardproof.cohort.attributes import read_attributes
from wardproof.cohort.ct.files import contents
from wardproof.cohort.ct.reading import Image, read_image
from wardproof.cohort.ehr.readers.fhir.resources import open_resources
from wardproof.files.duckdb import open_database
from wardproof.files.sources import read_files
from wardproof.files.tables import large
from wardproof.files.tables.psv import read_tables
from wardproof.files.tables.sheets import read_table
from wardproof.files.tables.text_files import File
from wardproof.pipeline.rounds import form_bytes
from wardproof.reports.signing import verify
from wardproof.schemas.errors import WardproofError
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.risk.run.files import _enter
from wardproof.tasks.risk.run.predictions import PredictionCollector
from wardproof.tasks.risk.score import read_plan
from wardproof.vendor_adapters.sandbox.process import FileOutput

MB = 2**20


class Case(NamedTuple):
    file: str
    make: Callable[[Path], object]  # writes it, or returns its bytes
    read: Callable[[Path], object]
    says: str
    slow: bool = False  # too slow for the tests

    def write(self, folder):
        if isinstance(data := self.make(folder / self.file), bytes):
            (folder / self.file).write_bytes(data)

    def outcome(self, folder):
        try:
            return str(self.read(folder / self.file))
        except WardproofError as error:
            return str(error)


def sparse(path):
    with path.open("wb") as file:
        file.truncate(8 * 2**30)


def gzipped(start, filler, megabytes):
    return gzip.compress(start) + gzip.compress(filler * (MB // len(filler))) * megabytes


def aliases(use):
    levels = [f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]" for n in range(1, 12)]
    return lambda _: (use % ", ".join(["a0: &a0 [x]", *levels])).encode()


def zipped(path, megabytes, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive, archive.open("a.psv", "w") as file:
        for _ in range(megabytes):
            file.write(bytes(MB))


def tar_header(size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo("a.txt")
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def workbook(path, rows, sheets=1):
    book = openpyxl.Workbook()
    book.active.append(["a"])
    for _ in range(sheets - 1):
        book.create_sheet()
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))


def parquet(path):
    """One long value is stored once, and stands in every row."""
    column = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["1" * 100 * MB])
    pq.write_table(pa.table({"a": column}), path, compression="zstd", write_statistics=False)


def folders(path, depth=1, files=0):
    (inner := path.joinpath(*"a" * depth)).mkdir(parents=True)
    for n in range(files):
        (inner / str(n)).touch()


def resources(path, more):
    path.mkdir()
    (path / "a.ndjson").write_bytes(b'{"resourceType":"Encounter"}\n')
    (path / "b.ndjson.gz").write_bytes(gzip.compress(b'{"resourceType":"Patient"}\n') + more)


def entities(_):
    levels = "".join(f'<!ENTITY a{n} "{f"&a{n - 1};" * 9}">' for n in range(1, 12))
    return f'<!DOCTYPE r [<!ENTITY a0 "x">{levels}]><r>&a11;</r>'.encode()


def image(syntax=None, change=None, **attributes):
    own = ct.series(z=[0])[0]
    if syntax:
        own.compress(syntax)
        frame = encaps.get_frame(own.PixelData, 0, number_of_frames=1)
        own.PixelData = encaps.encapsulate([change(frame) if change else frame])
    own.update(attributes)
    return ct.encoded(own)


def stated_size(marker, offset, size):
    def change(frame):
        at = frame.index(marker) + offset
        return frame[:at] + size + frame[at + len(size) :]

    return change


def with_items(items):
    """Put a private sequence of undefined length before the pixels."""
    sequence = b"\x29\0\x10\x10SQ\0\0\xff\xff\xff\xff"
    return image().replace(b"\xe0\x7f\x10\0", sequence + items + b"\xe0\x7f\x10\0")


def deflated(_):
    """A long first element puts the transfer syntax far into the file."""
    meta = struct.pack("<2H2s2xI", 2, 1, b"OB", 2000) + bytes(2000)
    meta += struct.pack("<2H2sH", 2, 16, b"UI", 22) + uid.DeflatedExplicitVRLittleEndian.encode()
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(MB)) + packer.flush(zlib.Z_FULL_FLUSH)
    return bytes(128) + b"DICM" + meta + block * 3000 + packer.flush()


def stays(path):
    return read_tables(read_files(path, ".psv"), ["a"])


def sheet(path):
    return read_table(path, ["a"])


def export(path):
    with open_database() as db:
        db.keep(f"FROM {large.open_table(db, [File(path, path.name)], {'a': 'a'}).view}")


def fhir(path):
    with open_database() as db:
        return db.run(f"SELECT count(gender) FROM {open_resources(db, path)['Patient'].view}")


def dicom(path):
    found = read_image(next(contents(path)))
    return found.header.reason if isinstance(found, Image) else found


def lidc(path):
    return LidcFile.of(path.read_bytes(), "XML file 1")


def risks(path):
    """As from a full shard: 2,000 stays of 40 hours."""
    own = {"format": path.suffix[1:], "stay": "id", "hour": "t", "risk": "p"}
    mapping = own if path.stem == "mapped" else None
    manifest = Manifest(name="a", version="1", image="a", contract="batch", output=mapping)
    ledger, output = PredictionCollector(timeline_of([40] * 2000), 0.5), FileOutput()
    output.files[path.name] = path.read_bytes()
    return _enter(output, manifest, np.arange(2000), ledger)


def marks(path):
    mapping = {"format": "sr"} if path.suffix == ".dcm" else None
    return entered(scans_of(2), {path.name: path.read_bytes()}, output=mapping)[1]


_ITEM, _NESTED = b"\xfe\xff\0\xe0", b"\x29\0\x10\x10SQ\0\0\xff\xff\xff\xff"
_END = b"\xfe\xff\xdd\xe0\0\0\0\0"
_FAR = b'<row r="%d"><c r="XFD%d"><v>1</v></c></row>'
_ZEROS = b"[" + b"0," * 20_000 + b"0]"
CASES = {
    "YAML of 8 GB": Case("a.yaml", sparse, read_plan, "over 100,000 bytes"),
    "YAML, 9^11 values by aliases": Case("a.yaml", aliases("{%s}"), read_plan, "aliases"),
    "YAML, the same as a name": Case("a.yaml", aliases("? {%s}\n: 1"), read_plan, "is no name"),
    "YAML, a long text by aliases": Case(
        "a.yaml",
        lambda _: b"a: [&a '%s '" % (b"x" * 1001) + b",*a" * 9 + b"]",
        read_plan,
        "aliases",
    ),
    "YAML, 100 deep": Case(
        "a.yaml", lambda _: b"a: " + b"[" * 100 + b"]" * 100, read_plan, "over 20 deep"
    ),
    "a stay's file of 8 GB": Case("a.psv", sparse, stays, "over 16 MB"),
    "a stay's file of a million columns": Case(
        "a.psv", lambda _: b"a|" * 10**6, stays, "16,384 columns"
    ),
    "folders, 150 deep": Case("a", partial(folders, depth=150), stays, "over 100 deep"),
    "folders of images, 150 deep": Case("a", partial(folders, depth=150), dicom, "nested beyond"),
    "zip of 0.4 GB of zeros": Case(
        "a.zip", partial(zipped, megabytes=400), stays, "100 times", True
    ),
    "zip in bzip2": Case("a.zip", lambda x: zipped(x, 1, zipfile.ZIP_BZIP2), stays, "bzip2"),
    "tar of 7 GB of zeros": Case(
        "a.tgz", lambda _: gzipped(tar_header(7000 * MB), b"\0", 7000), stays, "100 times"
    ),
    "tar, a name of 4 GB": Case(
        "a.tgz", lambda _: gzipped(tar_header(4000 * MB, b"L"), b"a", 4000), stays, "damaged"
    ),
    "tar, a size below 0": Case(
        "a.tar", lambda _: tar_header(0) + tar_header(-512), stays, "damaged"
    ),
    "small table, 4 GB gzipped": Case(
        "a.csv.gz", lambda _: gzipped(b"a", b"\n1", 4000), sheet, "over 64 MB"
    ),
    "small table, 3 million lines": Case(
        "a.csv", lambda _: b"a\r" * 3_000_000, sheet, "2,000,000 lines"
    ),
    "small table, a long line": Case(
        "a.csv", lambda _: b"a\n" + b"," * 3 * MB, sheet, "line 2: over 2,000,000 char"
    ),
    "subgroups of 8 GB": Case(
        "a.csv", sparse, lambda x: read_attributes(x, []), "over 256 MB", True
    ),
    "subgroups, 30 million cells": Case(
        "a.csv",
        lambda _: (
            b"stay_id"
            + b"".join(b",c%d" % n for n in range(999))
            + (b"\n" + b"1," * 999 + b"1") * 30_000
        ),
        lambda x: read_attributes(x, []),
        "20,000,000 cells",
        True,
    ),
    "export, a line of 4 GB": Case(
        "a.csv.gz",
        lambda _: gzipped(b"title\na\n" + b"1\n" * 99, b"1", 4000),
        export,
        "line 102: over 2,000,000 char",
    ),
    "export, the same with no title": Case(
        "a.csv.gz",
        lambda _: gzipped(b"a\n" + b"1\n" * 99, b"1", 4000),
        export,
        "line 101: over 2,000,000 char",
    ),
    "export, a million columns": Case("a.csv", lambda _: b"a," * 10**6, export, "16,384 columns"),
    "workbook, 1,000 times its size": Case(
        "a.xlsx", lambda x: workbook(x, b"<row>%s</row>" % (b"<c/>" * 2 * MB)), export, "100 times"
    ),
    "workbook, row 10^12": Case(
        "a.xlsx", lambda x: workbook(x, b'<row r="1000000000000"/>'), sheet, "1,048,576 rows", True
    ),
    "workbook, a far corner": Case(
        "a.xlsx", lambda x: workbook(x, _FAR % (2, 2) + _FAR % (MB, MB)), sheet, "50,000,000 cells"
    ),
    "workbook, 201 sheets": Case("a.xlsx", lambda x: workbook(x, b"", 201), sheet, "200 sheets"),
    "Parquet, 100 MB in each of 20,000 rows": Case(
        "a.parquet", parquet, export, "ran out of room", True
    ),
    "FHIR, a line of 4 GB": Case(
        "a", lambda x: resources(x, gzipped(b'{"id":"', b"1", 4000)), fhir, "Patient", True
    ),
    "FHIR, a million deep, which is read": Case(
        "a",
        lambda x: resources(
            x,
            gzip.compress(b'{"resourceType":"Patient","gender":' + b"[" * MB + b"]" * MB + b"}\n"),
        ),
        fhir,
        "[(1,)]",
        True,
    ),
    "form of 8 GB": Case("a.xml", sparse, lambda x: read_form(form_bytes(x)), "100,000 bytes"),
    "LIDC XML, 9^11 entities": Case("a.xml", entities, lidc, "XML file 1"),
    "LIDC XML, 1,000 deep": Case(
        "a.xml", lambda _: b"<a>" * 1000 + b"</a>" * 1000, lidc, "not well-formed"
    ),
    "DICOM of 8 GB": Case("a", sparse, dicom, "too damaged", True),
    "DICOM, 65,535 pixels a side": Case(
        "a", lambda _: image(Rows=65535, Columns=65535), dicom, "its size"
    ),
    "DICOM, the same in JPEG 2000": Case(
        "a",
        lambda _: image(
            uid.JPEG2000Lossless, stated_size(b"\xff\x4f\xff\x51", 8, b"\0\0\xff\xff" * 2)
        ),
        dicom,
        "damaged",
    ),
    "DICOM, the same in JPEG-LS": Case(
        "a",
        lambda _: image(uid.JPEGLSLossless, stated_size(b"\xff\xf7", 5, b"\xff" * 4)),
        dicom,
        "damaged",
    ),
    "DICOM, a million frames": Case(
        "a", lambda _: image(uid.RLELossless, NumberOfFrames=10**6), dicom, "damaged"
    ),
    "DICOM, a million items": Case(
        "a", lambda _: with_items((_ITEM + bytes(4)) * MB + _END), dicom, "damaged", True
    ),
    "DICOM, 10,000 deep": Case(
        "a", lambda _: with_items((_ITEM + b"\xff" * 4 + _NESTED) * 10_000), dicom, "damaged"
    ),
    "DICOM, a value of 2 MB": Case(
        "a", lambda _: image(ICCProfile=bytes(2 * MB)), dicom, "damaged"
    ),
    "DICOM, 3 GB deflated": Case("a", deflated, dicom, "deflated as a whole"),
    "report, 10,001 files": Case("a", partial(folders, files=10_001), verify, "10,000 files", True),
    "report, 150 deep": Case("a", partial(folders, depth=150), verify, "over 20 deep"),
    "risks of 100 MB": Case("a.json", lambda _: bytes(100 * MB), risks, "output_flood", True),
    "risks, 1,000 deep": Case("a.json", lambda _: b"[" * 1000 + b"]" * 1000, risks, "malformed"),
    "risks, 9^11 entities": Case("a.xml", entities, risks, "xml_entities"),
    "risks, 100,000 attributes": Case(
        "a.xml",
        lambda _: b"<results %s/>" % b" ".join(b'a%d=""' % n for n in range(100_000)),
        risks,
        "malformed",
    ),
    "risks, a namespace of 1 MB": Case(
        "a.xml", lambda _: b'<results format="1" xmlns="%s"/>' % (b"a" * MB), risks, "malformed"
    ),
    "risks, 400 million records by a shared list": Case(
        "mapped.json",
        lambda _: b'{"id":"a","t":%s,"of":[%s{}]}' % (_ZEROS, b'{"p":0},' * 20_000),
        risks,
        "output_flood",
        True,
    ),
    "risks, a million stays": Case(
        "a.json",
        lambda _: b'{"format":1,"stays":[%s{}]}' % (b'{"risk":[]},' * MB),
        risks,
        "output_flood",
        True,
    ),
    "risks, 75 MB of empty lists": Case(
        "a.json", lambda _: b"[%s[]]" % (b"[]," * 25 * MB), risks, "output_flood", True
    ),
    "risks, 75 MB of empty elements": Case(
        "a.xml", lambda _: b"<a>%s</a>" % (b"<a/>" * 19 * MB), risks, "output_flood", True
    ),
    "risks, 4 million elements, which are read": Case(
        "a.xml", lambda _: b"<a>%s</a>" % (b"<a/>x" * 4_000_000), risks, "malformed", True
    ),
    "marks of 9 MB on two scans": Case("a.json", lambda _: bytes(9 * MB), marks, "output_flood"),
    "DICOM SR of 5 MB": Case("a.dcm", lambda _: bytes(5 * MB), marks, "output_flood"),
    "DICOM SR, 3 GB deflated": Case("a.dcm", deflated, marks, "malformed"),
}
