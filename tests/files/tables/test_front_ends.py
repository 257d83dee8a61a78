"""A small table and a raw export's table read alike. Every test here runs on both."""

import csv
import gzip
import io
import itertools
import math
import re
from random import Random

import pytest

from wardproof import InputError
from wardproof.files import decoding
from wardproof.files.duckdb import open_database
from wardproof.files.tables.cells import define_macros
from wardproof.files.tables.delimited import MISSING, parse_number
from wardproof.files.tables.large import open_table
from wardproof.files.tables.sheets import read_table
from wardproof.files.tables.text_files import TableFile

COLUMNS = ("id", "value", "note")
CLEAN = "id,value,note\n11,81,ok\n12,82,\n13,83,fine\n"
ROWS = [("11", "81", "ok"), ("12", "82", ""), ("13", "83", "fine")]


@pytest.fixture(scope="module")
def db():
    with open_database() as db:
        define_macros(db)
        yield db


def small(db, path, columns):
    """Return the rows, and a function that gives the line of one."""
    sheet = read_table(path, columns)
    return list(zip(*sheet.columns.values(), strict=True)), sheet.lines.__getitem__


def large(db, path, columns):
    table = open_table(db, [TableFile(path, str(path))], {name: name for name in columns})
    records = db.run(f"FROM {table.view} ORDER BY n")
    rows = [tuple((cell or "").strip() for cell in cells) for _, *cells in records]
    return rows, lambda row: int(table.locate(records[row][0]).rpartition(" ")[2])


@pytest.fixture(params=["small", "large", "large, in blocks of 16 bytes"])
def read(request, db, tmp_path, monkeypatch):
    if "blocks" in request.param:
        monkeypatch.setattr(decoding, "BLOCK_BYTES", 16)

    def read(content, columns=COLUMNS, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return (small if request.param == "small" else large)(db, tmp_path / name, columns)

    return read


def notes(*cells):
    return "id,value,note\n" + "".join(
        f"1{row},8{row},{note}\n" for row, note in enumerate(cells, 1)
    )


SAVED = {  # each with the line of its last row
    "clean": (CLEAN, 4),
    "semicolons": (CLEAN.replace(",", ";"), 4),
    "tabs": (CLEAN.replace(",", "\t"), 4),
    "pipes": (CLEAN.replace(",", "|"), 4),
    "Windows line ends": (CLEAN.replace("\n", "\r\n"), 4),
    "old Mac line ends": (CLEAN.replace("\n", "\r"), 4),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 2), 4),
    "no last line end": (CLEAN.strip(), 4),
    "a byte-order mark before a quote": ("\ufeff" + CLEAN.replace("id", '"id"'), 4),
    "headings in other words": (CLEAN.replace("id,value", "I_D, VALUE "), 4),
    "every cell quoted": (re.sub(r"\w+", r'"\g<0>"', CLEAN), 4),
    "padding": (CLEAN.replace(",", " , "), 4),
    "padding around quotes": (re.sub(r"\w+", r' "\g<0>" ', CLEAN), 4),
    "a title": ("Vital signs, May\n\n" + CLEAN, 6),
    "29 title rows": ("Title\n" * 29 + CLEAN, 33),
    "a wrapped title": ('"Vital signs\nfor ICU",,\n' + CLEAN, 6),
    "an open quote in the title": ('"Vital signs\n' + CLEAN, 5),
    "Excel's line for the separator": ("sep=;\n" + CLEAN.replace(",", ";"), 5),
    "a wrapped heading": (CLEAN.replace("value", '"val\nue"'), 5),
    "a separator in a heading": (CLEAN.replace("\n", ",\n").replace("e,\n", 'e,"a, b"\n', 1), 4),
    "empty lines": (CLEAN.replace("\n", "\n\n"), 7),
    "empty rows": (CLEAN.replace("\n", '\n \n,,\n"",,,,\n'), 13),
    "a separator after every line": (CLEAN.replace("\n", ",\n"), 4),
    "a separator after the header": (CLEAN.replace("\n", ",\n", 1), 4),
    "a separator after each row": (CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1), 4),
    "a column with no heading": (CLEAN.replace("\n", ",\n").replace("ok,", "ok,seen"), 4),
    "sqlcmd": (CLEAN.replace("\n", "\n--,-----,----\n", 1) + "\n(3 rows affected)\n", 5),
    "sqlcmd, saved again by Excel": (CLEAN + ",,\n(3 rows affected),,\n", 4),
    "Management Studio": (CLEAN + "\n(3 row(s) affected)\n\nCompletion time: 2024-05-06T10:00", 4),
    "psql": (CLEAN.replace(",", " | ").replace("\n", "\n---+---+---\n", 1) + "(3 rows)\n", 5),
    "SQL*Plus": (CLEAN + "\n3 rows selected.\n", 4),
    "the end mark of DOS": (CLEAN + "\x1a", 4),
}


@pytest.mark.parametrize(("text", "last_line"), SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, text, last_line):
    rows, line_of = read(text)
    assert (rows, line_of(2)) == (ROWS, last_line)


REFUSED = {
    "a note beneath": (CLEAN + "Printed by Smith\n", ", line 5: fewer cells"),
    "a short row": ("Title\n" + CLEAN.replace("82,", "82"), ", line 4: fewer cells"),
    "a bare separator": (CLEAN.replace("ok", "Smith, J"), ", line 2: more cells"),
    "a bare decimal comma": (CLEAN.replace("82", "8,2"), ", line 3: 4 cells, but the first row"),
    "30 title rows": ("Title\n" * 30 + CLEAN, ": the header has no column id, value, note"),
    "a column is missing": (CLEAN.replace("value", "Smith"), ": the header has no column value"),
    "a column twice": (CLEAN.replace("note", "note,VALUE"), ", line 1: the column value appears"),
    "nothing": ("", ": the header has no column id"),
    "a byte-order mark alone": ("\ufeff", ": the header has no column id"),
    "UTF-16 with no mark": (CLEAN.encode("utf-16-le"), ", line 1: it holds a zero byte"),
    "UTF-16 cut short": (CLEAN.encode("utf-16")[:-1], r", line \d: it holds a zero byte"),
    "zeros at the end": (CLEAN + "1,2,3\n" * 40 + "1,2,\0\0", ", line 45: it holds a zero byte"),
    "a quote left open": (notes("ok", '"Smith', "ok"), ", line 3: a quote is not closed"),
    "one left open at the end": (notes("ok", '"Smith'), ", line 3: a quote is not closed"),
    "a quoted first word": (notes('"Smith" came', "ok"), ", line 2: a quote is not closed"),
    "a stray before a quoted note": (notes('"Smith', "ok", '"a, b"'), ", line 2: a quote is not"),
    "two strays": (notes("ok", '"Smith', "ok", 'wound 2"', "ok"), ", line 3: .* on to line 5"),
    "two strays in a row": (notes('"Smith', 'wound 2"'), ", line 2: .* on to line 3"),
    "ditto marks": (notes("Smith", '"', '"'), ", line 3: .* on to line 4"),
    "strays and padding": (notes('"Smith', 'a 2"').replace(",", ", "), ", line 2: .* to line 3"),
    "strays and tabs": (notes('"Smith', 'a 2"').replace(",", "\t"), ", line 2: .* to line 3"),
    "strays and commas": (notes('"Smith, J', "a, b", 'c, 2"'), ", line 2: .* to line 4"),
    "strays and a broken row": (notes('"Smith', "a\nb", 'c 2"'), ", line 2: .* to line 5"),
    "strays and unlike ids": ('id,value,note\n9,,"Smith\n10,7.5,2"\n', ", line 2: .* to line 3"),
    "the same, padded": ('id, value, note\n9, , "Smith\n10, 7, 2"\n', ", line 2: .* to line 3"),
    "strays and ids of letters": ('id,value,note\na,b,"Smith\nc,d,2"\n', ", line 2: .* to line 3"),
    "strays in the first column": ('note,id,value\n"Smith,1,81\n2",2,82\n', ", line 2: .* line 3"),
    "strays in a middle column": ('id,note,value\n1,"Smith,81\n2,2",82\n', ", line 2: .* line 3"),
    "strays in two columns": ('id,value,note\n1,"81,Smith\n2,82,2"\n', ", line 2: "),
    "a stray in the header": ('id,value,note,"x\n1,81,a,b\n2,82,c,2"\n', ", line 1: .* line 3"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_table_is_refused_with_its_line_and_no_cell(read, content, message):
    with pytest.raises(InputError, match=f"t.csv{message}") as error:
        read(content)
    assert "Smith" not in str(error.value)


PROSE = [
    "FINDINGS:\nLungs are clear.\n\nIMPRESSION:\nNo change.",
    "Lungs are clear.\nNo effusion, mass, or nodule.",
    "Nodules, three, solid:\n5 mm, 6 mm, 7 mm.",
    "Soft, nontender and flat,\nmildly obese.",
    "Fractures of\nT12, L1, L2",
    "Drained\n1,250 mL, then 1,100 mL\nin two days",
    'A 2" scar, "healed",\nas before; see\tabove | below.',
    "Results\nNa,K,Cl\n140,4.1,101\nAll normal.",
    "Impression:\n1.\tNodule\n2.\tScar",
]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("columns", [COLUMNS, ("note", "id", "value"), ("id", "note")])
def test_a_quoted_note_may_have_many_lines(read, separator, columns):
    records = [
        {"id": f"A10{index}", "value": "2024-05-06", "note": note}
        for index, note in enumerate(PROSE)
    ]
    rows = [tuple(record[name] for name in columns) for record in records]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([columns, *rows])
    rows_read, line_of = read(text.getvalue(), columns)
    assert (rows_read, line_of(1)) == (rows, 7)


def test_an_inch_mark_within_a_cell_is_a_plain_mark(read):
    cells = ['wound 2" deep', "ok", "5' 10\"", 'said "no"']
    assert [note for *_, note in read(notes(*cells))[0]] == cells


def test_a_row_counts_though_the_wanted_cells_are_empty(read):
    assert read(CLEAN + ",,seen\n", ("id", "value"))[0][3:] == [("", "")]


def test_an_empty_line_is_no_row_in_a_table_of_one_column(read):
    assert read("id\n1\n\n2\n(2 rows)\n", ("id",))[0] == [("1",), ("2",)]
    assert read("id\n1\n\n2\n", ("id",))[0] == [("1",), ("2",)]


def test_no_stray_quotes_lose_a_row_in_silence(read):
    random = Random(2)
    outcomes = set()
    remarks = ["feels dizzy", "ok", ""]
    for _ in range(120):
        separator = random.choice(",;\t|")
        count = random.randint(2, 6)
        rows = [
            [
                str(random.randrange(2000)),
                random.choice(["7", "36.6", "", "<5"]),
                random.choice(remarks),
            ]
            for _ in range(count)
        ]
        for _ in range(random.randint(1, 3)):
            cells = random.choice(rows)
            column = random.choice([0, 1, 2, 2, 2])
            cells[column] = random.choice(['"{}', '{}"', '{}" x']).format(cells[column])
        try:
            rows_read, _ = read("".join(separator.join(row) + "\n" for row in [COLUMNS, *rows]))
        except InputError as error:
            outcomes.add(", line " in str(error))
        else:
            outcomes.add(len(rows_read) == count and "read")
    assert outcomes == {True, "read"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["t.txt", "t.csv.gz"])
def test_what_excel_saves_reads_like_utf_8(read, encoding, name):
    def saved(text):
        byte_order_mark = "\ufeff" if encoding == "utf-16-be" else ""
        data = (byte_order_mark + text).encode(encoding)
        return gzip.compress(data) if name.endswith(".gz") else data

    cells = ["µmol/L", "°C", "é", "5 \N{EN DASH} 7 €", "“ok”"]
    text = notes(*cells).replace(",", "\t").replace("\n", "\r\n")
    assert [note for *_, note in read(saved(text), name=name)[0]] == cells
    assert read(saved("é\nµ"), ["é"], name)[0] == [("µ",)]
    late, _ = read(saved(notes(*["mg/dL"] * 99, "µmol/L")), name=name)
    assert (len(late), late[-1][2]) == (100, "µmol/L")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_no_character_is_cut_between_blocks(read, encoding):
    cells = ["a" * length + "≥µ\N{GRINNING FACE}Ċਊ" * 3 for length in range(16)]
    assert [note for *_, note in read(notes(*cells).encode(encoding))[0]] == cells


@pytest.mark.parametrize("title", ["", "Title\n"])
def test_a_gzip_that_differs_from_its_checksum_or_is_cut_is_refused(read, title):
    whole = gzip.compress((title + CLEAN + "14,84,ok\n" * 100).encode(), compresslevel=0)
    for data in (whole.replace(b"81", b"11"), whole[:-8], whole[:-30]):
        with pytest.raises(InputError, match=r"t.csv.gz.* damaged or cut short"):
            read(data, name="t.csv.gz")


@pytest.mark.parametrize("block", [decoding.BLOCK_BYTES, 8])
def test_any_text_gives_the_same_rows_or_the_same_error(db, tmp_path, monkeypatch, block):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block)
    random = Random(block)
    path = tmp_path / "t.csv"
    rows_read = 0
    marks = [*',,""\n\n\r\t -#\\é\xa0\x1a\'', "\r\n", '""', "--", ",,\n", "(1 row)"]

    def outcome(front_end, columns):
        try:
            rows, line_of = front_end(db, path, columns)
        except InputError as error:
            return str(error)
        return [
            (line_of(index), [cell.replace(" ", "") for cell in row])
            for index, row in enumerate(rows)
        ]

    for _ in range(250):
        columns = COLUMNS[: random.randint(1, 3)]
        cells = [[random.choice(["1", "", "a b", '"x,y"']) for _ in columns] for _ in range(3)]
        end = random.choice(["\n", "\r\n"])
        body = list("".join(",".join(row) + end for row in cells))
        for _ in range(random.randrange(3)):
            body.insert(random.randint(0, len(body)), random.choice(marks))
        path.write_bytes((",".join(columns) + end + "".join(body)).encode())
        small_outcome = outcome(small, columns)
        assert small_outcome == outcome(large, columns), path.read_bytes()
        rows_read += isinstance(small_outcome, list)
    assert 100 < rows_read < 240


def test_numbers_and_words_for_no_value_are_the_same_in_python_and_sql(db):
    wholes = ["", "0", "7", "007", "250", "1250", "1,250", "1.250", "12 500", "1'250", "1\xa0250"]
    wholes += ["1,250,000", "1.250.000", "1 250 000", "0,125", "1,25,000", "12,50"]
    parts = ["", ".", ",", ".5", ",5", ".125", ",125", ",1255", "e3", ".5E-2", ",5e+2", "_0"]
    signs = ["", "-", "+", "\N{MINUS SIGN}"]
    cells = [*MISSING, *map("".join, itertools.product(signs, wholes, parts)), "0x10", "٣"]
    table = db.load({"x": "string"}, ([cell] for cell in cells))
    results = db.run(f"SELECT x, cell(x) IS NULL, number_of(cell(x), NULL) FROM {table}")

    def in_python(cell):
        try:
            return "missing" if math.isnan(value := parse_number(cell)) else value
        except ValueError:
            return None

    in_sql = {
        cell: "missing" if missing else None if read["unsure"] else read["value"]
        for cell, missing, read in results
    }
    assert {cell: in_python(cell) for cell in cells} == in_sql
    assert [in_sql[cell] for cell in ("1,250.5", "1.250,5", "12 500", "1,250")] == [
        1250.5,
        1250.5,
        12500,
        None,
    ]
