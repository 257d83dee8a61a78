import zipfile

import pytest
import xlsxwriter

from tests.studies import write_rows
from wardproof import InputError
from wardproof.annotation.radiology_reports import table
from wardproof.annotation.radiology_reports.table import read_reports
from wardproof.files.tables import delimited, sheets
from wardproof.schemas.ct.selection import RadiologyReport

TEXT = 'FINDINGS:\nA 5 mm "nodule"; no effusion, caf\u00e9\n\nPleura: none'
HEADER = ["Accession No", "Ward", "Report Text", "MRN", "StudyInstanceUID"]
ROWS = [
    ["00123", "x", TEXT.replace("\n", "\r\n"), "\uff17", "1.2.3"],
    ["E9", "", "Normal.", "NULL", ""],
]
REPORTS = [RadiologyReport("00123", TEXT, "7", ("1.2.3",)), RadiologyReport("E9", "Normal.")]


def workbook(path, rows):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("About").write(0, 0, "Exported today")
        sheet = book.add_worksheet()
        for index, row in enumerate(rows, 2):
            sheet.write_row(index, 0, row)
    return path


@pytest.mark.parametrize("separator", ",;\t|")
def test_delimited_text_keeps_its_lines_and_zeros(tmp_path, separator):
    path = write_rows(tmp_path / "r.csv", ROWS, HEADER, delimiter=separator)
    assert read_reports(path) == (REPORTS, 0)


def test_a_workbook_gives_the_same_and_its_errors_name_the_row(tmp_path):
    assert read_reports(workbook(tmp_path / "r.xlsx", [HEADER, *ROWS])) == (REPORTS, 0)
    with pytest.raises(InputError, match="line 6, column accession: a spreadsheet has rounded"):
        read_reports(workbook(tmp_path / "r.xlsx", [HEADER, *ROWS, [1234567890123456789, "", "x"]]))


def test_the_rows_and_sections_of_a_report_are_joined(tmp_path):
    rows = [
        ("a1", 10, "None", "Nodule.", ""),
        ("B2", 1, "Twice.", "", ""),
        ("A1", 9, "Effusion:", "Nodule.", "Emphysema."),
        ("B2", 1, "Twice.", "", ""),
        ("C3", 1, "NULL", "", ""),
    ]
    path = write_rows(
        tmp_path / "r.csv", rows, ["accession", "LINE", "text", "impression", "addendum"]
    )
    whole = "Effusion:\nNone\n\nIMPRESSION: Nodule.\n\nADDENDUM: Emphysema."
    assert read_reports(path) == (
        [RadiologyReport("a1", whole), RadiologyReport("B2", "Twice.")],
        1,
    )


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("accession,text\nA1,Quorra\n,more of Quorra\n", "line 3, column accession.*repeat its"),
        ("accession,text\nA1,Quorra\nQuorra 5 mm, no effusion\n", "line 3, column accession"),
        ("accession,text\nA1,Quorra\nQuorra\n", "line 3: fewer cells"),
        ('accession,text\nA1,"Quorra\nA2,Clear.\nA3,Scar of 1"\n', "line 2: .* on to line 4"),
        ('accession,text\nA1,"Quorra\nA2,x\n', "a quote is not closed"),
        ("accession,text,mrn\nA1,x,Quorra\nA1,y,Other\n", "line 3, column patient_id"),
        ("accession,text,study_uid\nA1,x,Quorra\n", "line 2, column study_uid"),
        ("accession,text,line\nA1,x,Quorra\n", "line 2, column line"),
        ("accession,text,report\nA1,x,Quorra\n", "text appears twice"),
        ("accession,Quorra\nA1,x\n", "no column text"),
        ("accession,text\nA1,\n", "has no report"),
        pytest.param(
            "accession,text\n" + f"A1,{'Quorra ' * 9000}\n" * 2, "over 100,000", id="long"
        ),
    ],
)
def test_a_fault_is_named_and_no_cell_is_quoted(tmp_path, content, fault):
    (path := tmp_path / "r.csv").write_text(content)
    with pytest.raises(InputError, match=fault) as caught:
        read_reports(path)
    assert "quorra" not in str(caught.value).lower()


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MOST_REPORTS", 1)
    monkeypatch.setattr(sheets, "MAX_MEGABYTES", 1)
    with pytest.raises(InputError, match="over 1 reports"):
        read_reports(write_rows(tmp_path / "r.csv", ROWS, HEADER))
    monkeypatch.setattr(delimited, "MAX_LINES", 8)
    with pytest.raises(InputError, match="over 8 lines"):
        read_reports(write_rows(tmp_path / "r.csv", ROWS * 2, HEADER))
    repeated = workbook(tmp_path / "repeated.xlsx", [HEADER, *[["A1", "", "x" * 30_000]] * 40])
    with zipfile.ZipFile(packed := tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("sheet.xml", b" " * 5 * 2**20)
    for path in (repeated, packed):
        with pytest.raises(InputError, match="over 1 MB"):
            read_reports(path)
