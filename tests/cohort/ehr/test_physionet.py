import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.support import write_cohort
from wardproof import InputError
from wardproof.cohort.ehr.physionet import read_cohort
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.schemas.ehr.variables import VARIABLES


def write_stay(path, hours, labels):
    rows = "".join(
        "NaN|" * 39 + f"{hour}|{label}\n" for hour, label in zip(hours, labels, strict=True)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("|".join(VARIABLES) + "|SepsisLabel\n" + rows)


@pytest.mark.parametrize("packing", [None, "zip", "tar", "gztar", "xztar"])
def test_a_folder_and_its_archives_read_the_same(tmp_path, packing):
    source = tmp_path / "ward"
    written, written_labels = write_cohort(source)
    (source / "._litter.psv").write_bytes(b"\0")
    (source / "notes.txt").write_text("not a stay")
    if packing:
        source = Path(shutil.make_archive(tmp_path / "packed", packing, tmp_path, "ward"))
    stays, labels = read_cohort([source])
    np.testing.assert_equal(dict(stays.values), dict(written.values))
    np.testing.assert_equal(vars(labels), vars(written_labels))
    assert set(stays.attributes["site"]) == {"ward"}
    assert "SepsisLabel" not in stays.values


def test_onset_is_in_icu_hours_and_unknown_when_the_first_row_is_labelled(tmp_path):
    write_stay(tmp_path / "a.psv", [5, 6, 7], [0, 0, 1])
    write_stay(tmp_path / "b.psv", [3, 4], [1, 1])
    write_stay(tmp_path / "c.psv", [1], [0])
    _, labels = read_cohort([tmp_path])
    np.testing.assert_equal(labels.onset_hours, [13, 9, np.nan])
    assert labels.onset_known.tolist() == [True, False, False]


def test_sites_are_the_folders_unless_they_are_named(tmp_path):
    for name in ("east/icu/a", "west/icu/b"):
        write_stay(tmp_path / f"{name}.psv", [1], [0])
    sources = [tmp_path / "east/icu", tmp_path / "west/icu"]
    for given in ([tmp_path], sources):
        assert read_cohort(given)[0].attributes["site"].tolist() == ["east/icu", "west/icu"]
    assert read_cohort(sources, ["E", "W"])[0].attributes["site"].tolist() == ["E", "W"]


@pytest.mark.parametrize(
    ("name", "hours", "labels", "message"),
    [
        ("b", [1, 3], [0, 0], "b.psv, line 3, column ICULOS: not one more"),
        ("b", [1.5], [0], "b.psv, line 2, column ICULOS: give whole hours"),
        ("b", ["NaN"], [0], "line 2, column ICULOS"),
        ("b", [1, 2], [1, 0], "b.psv, line 3, column SepsisLabel: 0 after a 1"),
        ("b", [1], ["NaN"], "line 2, column SepsisLabel: neither 0 nor 1"),
        ("b", [], [], "b.psv has a header but no rows"),
        ("sub/a", [1], [0], "have the same name"),
        ("=cmd()", [1], [0], "the name becomes the stay's id"),
    ],
)
def test_bad_stays_are_refused_with_their_place(tmp_path, name, hours, labels, message):
    write_stay(tmp_path / "a.psv", [1], [0])
    write_stay(tmp_path / f"{name}.psv", hours, labels)
    with pytest.raises(InputError, match=message):
        read_cohort([tmp_path])


@pytest.mark.parametrize("packing", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_cut_short_never_gives_part_of_a_cohort(tmp_path, packing):
    write_cohort(tmp_path / "ward")
    path = Path(shutil.make_archive(tmp_path / "packed", packing, tmp_path, "ward"))
    whole = path.read_bytes()
    cuts = [len(whole) // 2]
    if packing == "tar":
        with tarfile.open(path) as tar:
            cuts += [tar.getmembers()[9].offset, tar.getmembers()[9].offset + 100]
    for cut in cuts:
        path.write_bytes(whole[:cut])
        with pytest.raises(InputError, match="damaged"):
            read_cohort([path])


def test_a_link_in_an_archive_is_not_followed(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        link = tarfile.TarInfo("a.psv")
        link.type = tarfile.SYMTYPE
        link.linkname = "../elsewhere"
        tar.addfile(link, io.BytesIO())
    with pytest.raises(InputError, match="is a link"):
        read_cohort([tmp_path / "a.tar"])


def test_a_huge_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("a.psv", bytes(17 * 2**20))
    with pytest.raises(InputError, match="over 16 MB"):
        read_cohort([tmp_path / "a.zip"])


def test_a_folder_with_no_stays_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.psv file"):
        read_cohort([tmp_path])


def test_synthetic_stays_are_seeded_marked_and_plausible():
    (stays, labels), (again, _) = (synthetic_cohort(1000, seed=5) for _ in range(2))
    np.testing.assert_equal(dict(stays.values), dict(again.values))
    assert set(stays.attributes["site"]) == {"synthetic-north", "synthetic-south"}
    assert all(name.startswith("synthetic-") for name in stays.timeline.stay_ids)
    assert 0.04 < labels.septic.mean() < 0.11
    assert np.isnan(stays.values["HR"]).mean() < 0.15 < 0.85 < np.isnan(stays.values["WBC"]).mean()
    for name, low, high in [
        ("HR", 35, 200),
        ("Temp", 33, 41.5),
        ("O2Sat", 85, 100),
        ("pH", 7, 7.7),
    ]:
        assert low <= np.nanmin(stays.values[name]) < np.nanmax(stays.values[name]) <= high


def test_an_archive_inside_an_archive_is_refused_not_dropped(tmp_path):
    write_cohort(tmp_path / "ward", 2)
    (tmp_path / "ward/inner.zip").touch()
    with pytest.raises(InputError, match=r"inner\.zip is an archive inside an archive"):
        read_cohort([Path(shutil.make_archive(tmp_path / "outer", "tar", tmp_path, "ward"))])
