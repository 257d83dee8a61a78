import gzip
import zipfile

import numpy as np
import openpyxl
import pytest
from pydicom import uid

from benchmarks import oversized
from wardproof.cohort.ct.reading import read_image
from wardproof.files import archives
from wardproof.files.settings import read_settings
from wardproof.files.tables import delimited
from wardproof.files.tables.sheets import read_table
from wardproof.schemas.errors import InputError
from wardproof.schemas.vendor import OutputMapping


@pytest.mark.parametrize("name", [name for name, case in oversized.CASES.items() if not case.slow])
def test_an_input_beyond_a_limit_is_refused_by_name(tmp_path, name):
    case = oversized.CASES[name]
    case.write(tmp_path)
    assert case.says in case.outcome(tmp_path)


def test_a_zip_may_unpack_to_the_spare_room_and_a_hundred_times_its_size(tmp_path, monkeypatch):
    oversized.zipped(path := tmp_path / "a.zip", 1, zipfile.ZIP_DEFLATED)
    monkeypatch.setattr(archives, "SPARE_BYTES", 2**20 - 100 * path.stat().st_size)
    assert [len(file.read()) for _, file in archives.members(path)] == [2**20]
    monkeypatch.setattr(archives, "SPARE_BYTES", archives.SPARE_BYTES - 1)
    with pytest.raises(InputError, match="100 times its size"):
        next(archives.members(path))


def test_cells_are_counted_over_all_rows(monkeypatch):
    monkeypatch.setattr(delimited, "MAX_CELLS", 4)
    assert delimited.read_delimited(b"a,b\n1,2\n3,4\n", "t", ["a", "b"]).lines == [2, 3]
    with pytest.raises(InputError, match="line 4: over 4 cells"):
        delimited.read_delimited(b"a,b\n1,2\n3,4\n5,6\n", "t", ["a", "b"])


def test_a_line_that_duckdb_would_pass_over_is_named(tmp_path):
    rows = gzip.compress(b"a\n" + (b"1" * 99 + b"\n") * 1000)
    (path := tmp_path / "a.csv.gz").write_bytes(rows + oversized.gzipped(b"", b"1", 40))
    with pytest.raises(InputError, match="line 1002: over 2,000,000 characters"):
        oversized.export(path)


def test_a_colour_in_a_sheets_last_column_does_not_count_as_its_width(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["a"])
    book.active["XFD1"].style = "Good"
    book.active["A5000"] = 7
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", ["a"]).columns == {"a": ["7"]}


def test_an_alias_may_repeat_a_short_value(tmp_path):
    (tmp_path / "a.yaml").write_text("format: csv\nrisk: &p chance\nalert: *p\n")
    assert read_settings(tmp_path / "a.yaml", OutputMapping).alert == "chance"


@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.RLELossless])
def test_a_compressed_image_of_its_stated_size_is_read(syntax):
    plain = read_image(oversized.image(None, NumberOfFrames=1))
    packed = read_image(oversized.image(syntax, NumberOfFrames=1))
    assert plain.pixels.shape == (36, 40)
    assert np.array_equal(plain.pixels, packed.pixels)
