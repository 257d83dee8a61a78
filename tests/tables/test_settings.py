import pytest

from wardproof import InputError
from wardproof.schemas.limits import Limits, RequestedLimits, SandboxPolicy
from wardproof.schemas.plan import Plan
from wardproof.schemas.vendor import Manifest
from wardproof.tables.settings import read_settings

MANIFEST = "name: acme\nversion: 2.10\nimage: acme/sepsis:2.1\ncontract: hourly\n"


@pytest.fixture
def read(tmp_path):
    def read(text, model=Manifest, encoding="utf-8"):
        (tmp_path / "file.yaml").write_bytes(text.encode(encoding))
        return read_settings(tmp_path / "file.yaml", model)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_read_as_they_were_typed(read, encoding):
    text = (
        MANIFEST + "display_name: No\ncommand: [run, 007]\nlimits: {memory: 1.5 GB, timeout: 2m}\n"
    )
    manifest = read(text.replace("\n", "\r\n"), encoding=encoding)
    assert (manifest.version, manifest.display_name, manifest.command) == (
        "2.10",
        "No",
        ("run", "007"),
    )
    assert (manifest.limits.memory, manifest.limits.timeout) == (1536 * 2**20, 120)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("treshold: 0.4", "line 5: treshold is not a setting. Did you mean threshold"),
        ("threshold: 45", "line 5: threshold: give one from 0 to 1"),
        ("name: other", "line 5: name is given twice"),
        ("archive: a.tar", "exactly one of image and archive"),
        ("command: python3 model.py", "line 5: command: write a list"),
        ("limits:\n  memory: lots", "line 6: limits.memory: write a number and a unit"),
        ("limits: {network: host}", "limits.network is not a setting"),
        ("writable_root: true", "writable_root is not a setting"),
        ("\tthreshold: 1", "line 5: not valid YAML"),
        ("command: &a [x]\nvariables: *a", "aliases are not supported"),
        ("#" * 100_000, "over 100,000 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_manifest_is_refused_with_its_line(read, extra, message):
    with pytest.raises(InputError, match=f"file.yaml.*{message}"):
        read(MANIFEST + extra)


def test_a_name_cannot_be_a_path(read):
    with pytest.raises(InputError, match="line 1: name: use up to 64 lower-case"):
        read(MANIFEST.replace("acme", "../acme", 1))


def test_not_even_the_operator_can_turn_the_network_on(read):
    with pytest.raises(InputError, match="network cannot be turned on"):
        read("network: host", SandboxPolicy)


def test_utility_times_must_rise(read):
    with pytest.raises(InputError, match="must rise"):
        read("utility: {dt_early: -3}", Plan)


def test_a_vendor_can_lower_a_limit_but_not_raise_one():
    policy = SandboxPolicy().lowered(RequestedLimits(cpus=64, memory="1g"))
    assert policy.limits == Limits(memory="1g")
    assert policy.relaxations() == []


def test_each_relaxation_is_put_into_words():
    policy = SandboxPolicy(limits={"memory": "32g", "timeout": "48h"}, root_user=True)
    assert policy.relaxations() == [
        "runs as root",
        "memory raised from 12g to 32g",
        "timeout raised from 24h to 48h",
    ]


@pytest.mark.parametrize(
    ("criterion", "message"),
    [
        ("{metric: auroc, at_least: 0.7}", "no such metric. Try hourly.auroc or stay.auroc"),
        ("{metric: utility}", "give at_least, or at_most"),
        ("{metric: stay.recall, at_least: 80}", "write a share as 0.8 or 80%"),
        ("{metric: calibration.slope, at_least: 0.8, in_each: site}", "remove in_each"),
        ("{metric: utility, at_lest: 0}", "Did you mean at_least"),
    ],
)
def test_a_criterion_that_cannot_be_judged_is_refused(read, criterion, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read(f"criteria:\n  - {criterion}", Plan)


def test_a_plan_takes_percentages_and_hours(read):
    plan = read(
        "silencing: 6 h\nmax_unscored: 0.7%\ncriteria: [{metric: utility, at_least: 7%}]", Plan
    )
    assert (plan.silencing, plan.max_unscored, plan.criteria[0].at_least) == (6, 0.007, 0.07)


def test_a_scale_of_points_needs_its_own_threshold(read):
    assert read(MANIFEST + "scale: [0, 100]\nthreshold: 45").threshold == 45
    with pytest.raises(InputError, match="no default threshold"):
        read(MANIFEST + "scale: [0, 100]")


def test_an_empty_file_is_not_taken_for_a_plan_with_no_criteria(read):
    with pytest.raises(InputError, match="holds no settings"):
        read("", Plan)
