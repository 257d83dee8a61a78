import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from wardproof import InputError
from wardproof.files.sources import SourceFile
from wardproof.files.tables.psv import read_tables, write_table

CLEAN = "HR|Temp|ICULOS\n80|36.5|1\nNaN|37|2\n"
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": "HR|Temp|ICULOS|°C\n80|36.5|1|é\nNaN|37|2|µ\n".encode("cp1252"),
    "a dash for no value": CLEAN.replace("NaN", "-"),
    "bom": "\ufeff" + CLEAN,
    "no last newline": CLEAN.strip(),
    "lower case": CLEAN.lower(),
    "names in words": CLEAN.replace("ICULOS", "ICU LOS"),
    "commas": CLEAN.replace("|", ","),
    "tabs": CLEAN.replace("|", "\t"),
    "semicolons and decimal commas": CLEAN.replace("|", ";").replace(".", ","),
    "spaces": CLEAN.replace("|", " | "),
    "title": "ICU export\n\n" + CLEAN,
    "empty rows": CLEAN.replace("1\n", "1\n\n||\n") + "\n\n",
    "empty cell": CLEAN.replace("NaN", ""),
    "NA": CLEAN.replace("NaN", "NA"),
    "quotes": '"HR"|"Temp"|"ICULOS"\n"80"|"36.5"|"1"\n""|"37"|"2"\n',
    "other order and columns": "ICULOS|note|Temp|HR\n1|a|36.5|80\n2|b|37|NaN\n",
    "trailing separator": CLEAN.replace("\n", "|\n"),
}


def read(*texts, columns=("HR", "Temp", "ICULOS")):
    data = (text if isinstance(text, bytes) else text.encode() for text in texts)
    return read_tables(
        (
            SourceFile(f"f{index}.psv", (), f"f{index}", content)
            for index, content in enumerate(data)
        ),
        columns,
    )


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    tables = read(CLEAN, text, text, CLEAN)
    assert tables.lengths.tolist() == [2] * 4
    np.testing.assert_equal(
        dict(tables.columns), {"HR": [80, np.nan] * 4, "Temp": [36.5, 37] * 4, "ICULOS": [1, 2] * 4}
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("37", "Smith"), "f1.psv, line 3, column Temp: not a number"),
        ("title\n" + CLEAN.replace("37", "1,250"), "line 4, column Temp: the comma could mark"),
        (CLEAN.replace("|37", ""), "f1.psv, line 3: fewer cells than the header"),
        (CLEAN.replace("37", "37|4"), "line 3: more cells"),
        (CLEAN.replace("Temp", "Smith"), "f1.psv: the header has no column Temp"),
        (CLEAN.replace("ICULOS", "ICULOS|hr"), "HR appears twice"),
        (CLEAN.encode("utf-16-le"), "f1.psv, line 1: it holds a zero byte"),
        (CLEAN.replace("36.5", "36,5").replace("80", "1.250"), "line 2, column HR: .* thousands"),
        (CLEAN.replace("37", '"Smith'), "a quote is not closed"),
        ("", "the header has no column HR, Temp, ICULOS"),
    ],
)
def test_an_error_names_the_place_and_never_the_cell(text, message):
    with pytest.raises(InputError, match=message) as error:
        read(CLEAN, text, CLEAN)
    assert "Smith" not in str(error.value)


def test_a_file_with_only_a_header_has_no_rows():
    assert read(CLEAN, "HR|Temp|ICULOS\n", CLEAN).lengths.tolist() == [2, 0, 2]
    assert read("x\n1\n", "x\n", "x\n\n2\n", columns=["x"]).columns["x"].tolist() == [1, 2]


@given(
    arrays(
        float, st.tuples(st.integers(1, 4), st.just(2)), elements=st.floats(allow_infinity=False)
    )
)
def test_every_number_survives_writing_and_reading(values):
    tables = read(write_table(["a", "b"], values), columns=["a", "b"])
    np.testing.assert_array_equal(np.column_stack(list(tables.columns.values())), values)


def test_files_are_written_as_the_challenge_wrote_them():
    values = np.array([[97, np.nan, 10.05], [100, -0.03, 20]])
    assert write_table("abc", values) == b"a|b|c\n97|NaN|10.05\n100|-0.03|20\n"
