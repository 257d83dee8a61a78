import pytest
import xlsxwriter

from wardproof import InputError
from wardproof.annotation.chart_review.spreadsheets import read_reads

HEADER = "stay_id,reader,septic,onset_hour"
STAYS = {"p1": 40, "p2": 20}
CLEAN = [
    ("p1", "a", "septic", 13),
    ("p2", "a", "not_septic", None),
    ("p2", "b", "cannot_tell", None),
]


def answers(path):
    reads = read_reads(path, STAYS).reads.values()
    return [(read.case_id, read.reader, read.answer.call, read.answer.onset_hour) for read in reads]


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\np1,a,1,13\np2,a,0,\np2,b,cannot tell,\n",
        "\ufeffReview\r\n\r\nStay ID;Reader;Septic;Onset hour\r\np1;A;Yes;12,5\r\n;;;\r\n"
        "p2; a ;NO;N/A\r\np2;B;Can\u2019t tell;-\r\n",
        f"{HEADER}\np1.psv,a,1.0,13 h\np2,a,0.0,NaN\np2,A.,0,\np2,\uff42,?,\np1,b,,\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, tmp_path):
    (path := tmp_path / "reads.csv").write_text(text, newline="")
    assert answers(path) == CLEAN


def test_a_workbook_with_a_title_and_other_sheets_reads_alike(tmp_path):
    rows = [
        ["Review"],
        [],
        HEADER.split(","),
        ["p1", "a", True, 12.125],
        ["p2", "a", 0],
        ["p2", "b", "unsure"],
    ]
    with xlsxwriter.Workbook(path := tmp_path / "reads.xlsx") as book:
        book.add_worksheet()
        book.add_worksheet().write(0, 0, "Instructions")
        sheet = book.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    assert answers(path) == CLEAN


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Secret,a,0,", "column stay_id"),
        ("p1,,0,", "column reader"),
        ("p1,a,Secret,", "column septic"),
        ("p1,a,-1,", "column septic"),
        ("p1,a,1,", "column onset_hour"),
        ("p1,a,0,4", "column onset_hour"),
        ("p1,a,,4", "column onset_hour"),
        ("p1,a,1,47", "ends at hour 40"),
        ("p1,a,1,Secret", "column onset_hour"),
        ("p1,a,1,true", "column onset_hour"),
        ("p1,a,1,1e999", "column onset_hour"),
        ("p1,a,1,12:30", "column onset_hour"),
        ("p2,A,1,4", "otherwise on line 2"),
    ],
)
def test_a_bad_row_is_named_and_not_quoted(row, message, tmp_path):
    (path := tmp_path / "reads.csv").write_text(f"{HEADER}\np2,a,0,\n{row}\n")
    with pytest.raises(InputError, match=f"reads.csv, line 3.*{message}") as raised:
        answers(path)
    assert "secret" not in str(raised.value).removeprefix(str(path)).lower()
