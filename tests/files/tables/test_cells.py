import datetime as dt

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wardproof.files.duckdb import literal, open_database
from wardproof.files.tables.cells import define_macros

SPELLINGS = {
    None: "%Y-%m-%d %H:%M:%S|%Y/%m/%dT%H:%M:%S|%Y%m%d%H%M%S|%d%b%Y:%H:%M:%S|%B %d, %Y %I:%M:%S %p",
    "day-first": "%d/%m/%Y %H:%M:%S|%d.%m.%Y %I:%M:%S%p",
    "month-first": "%m/%d/%Y %H:%M:%S|%m-%d-%Y, %I:%M:%S %p",
}


@pytest.fixture(scope="module")
def db():
    with open_database() as database:
        define_macros(database)
        yield database


def read(db, macro, texts, setting=None):
    listed = ", ".join(map(literal, texts))
    return [
        result
        for (result,) in db.run(
            f"SELECT {macro}(x, {literal(setting)}) FROM unnest([{listed}]) t(x)"
        )
    ]


@settings(max_examples=25)
@given(st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1)), st.integers(-48, 56))
def test_any_time_in_any_spelling_is_the_one_that_python_wrote(db, time, quarters):
    time = time.replace(microsecond=0)
    wall = time.replace(tzinfo=dt.UTC).timestamp()
    for order, forms in SPELLINGS.items():
        times = read(db, "time_of", [time.strftime(form) for form in forms.split("|")], order)
        assert {(parsed["wall"], parsed["shift"], parsed["unordered"]) for parsed in times} == {
            (wall, None, False)
        }
    zoned = time.replace(tzinfo=dt.timezone(dt.timedelta(minutes=15 * quarters)))
    for parsed in read(db, "time_of", [zoned.isoformat(), zoned.strftime("%F %T.000 %z")]):
        assert parsed["wall"] - parsed["shift"] == zoned.timestamp()


def test_what_is_no_time_or_could_be_two_is_never_guessed(db):
    wrong = ["2024-02-30 10:00:00", "2024-01-02 13:00 PM", "2024-01-02 25:00", "45293.4", "today"]
    assert {parsed["wall"] for parsed in read(db, "time_of", [*wrong, "2024-01-02 10:00 EST"])} == {
        None
    }
    assert all(
        parsed["unordered"] for parsed in read(db, "time_of", ["01/02/2024", "24-01-02 10:00"])
    )


@settings(max_examples=50)
@given(st.decimals(-(10**7), 10**7, places=2))
def test_any_number_with_either_mark_is_the_one_that_python_wrote(db, number):
    english = [f"{number:f}", f"{number:,f}"]
    german = [text.translate(str.maketrans(",.", ".,")) for text in english]
    assert {
        parsed["value"]
        for parsed in read(db, "number_of", [*english, *german, german[1].replace(".", " ")])
    } == {float(number)}


@settings(max_examples=50)
@given(st.text().filter(lambda text: "\0" not in text))
def test_any_text_stays_text_in_a_query(db, text):
    assert db.run(f"SELECT {literal(text)}") == [(text,)]


def test_duckdb_can_fetch_no_extension(db):
    names = "('autoinstall_known_extensions', 'autoload_known_extensions')"
    assert db.run(f"SELECT value FROM duckdb_settings() WHERE name IN {names}") == [("false",)] * 2
