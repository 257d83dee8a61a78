from random import Random

import pytest

from wardproof import InputError
from wardproof.files.settings import read_settings
from wardproof.schemas.ehr.mapping import ExportMapping
from wardproof.schemas.limits import Limits, RequestedLimits, SandboxPolicy
from wardproof.schemas.vendor import Manifest
from wardproof.tasks.risk.schemas.plan import RiskPlan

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
        read("utility: {dt_early: -3}", RiskPlan)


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
        read(f"criteria:\n  - {criterion}", RiskPlan)


def test_a_plan_takes_percentages_and_hours(read):
    plan = read(
        "silencing: 6 h\nmax_unscored: 0.7%\ncriteria: [{metric: utility, at_least: 7%}]", RiskPlan
    )
    assert (plan.silencing, plan.max_unscored, plan.criteria[0].at_least) == (6, 0.007, 0.07)


def test_a_scale_of_points_needs_its_own_threshold(read):
    assert read(MANIFEST + "scale: [0, 100]\nthreshold: 45").threshold == 45
    with pytest.raises(InputError, match="no default threshold"):
        read(MANIFEST + "scale: [0, 100]")


def test_an_empty_file_is_not_taken_for_a_plan_with_no_criteria(read):
    with pytest.raises(InputError, match="holds no settings"):
        read("", RiskPlan)


STAYS = "stays: {file: s.csv, patient: mrn, icu_in: in}\n"
VITALS = STAYS + "tables:\n  v:\n    patient: mrn\n    time: time\n"
WIDE = VITALS + "    columns: {Pulse: HR}\n"
SLIPS = [
    (RiskPlan, "criteria:\n  - {metric: utility, at_least: 0,95}", "2: a comma in braces.*0.95"),
    (RiskPlan, "criteria:\n  - metric: utility\n    at_least: 0,95", "3: .*a point for decimals"),
    (
        RiskPlan,
        "criteria:\n  - {metric: utility, at_least: 0, at_most:1}",
        "2: a colon has no space",
    ),
    (RiskPlan, "criteria:\n  - {metric: utility, at_least: 0, at_most: }", "2: a name in braces"),
    (RiskPlan, "criteria:\n  - {metric: utility, at_least: 0, in_each}", "2: a name in braces"),
    (
        RiskPlan,
        "criteria:\n  - metric: utility\n    at_most: 1\n    at_least:",
        "4: .* has no value",
    ),
    (RiskPlan, "criteria:\n  - metric: utility\n    at_least:0.9", "3: not valid YAML.*a space"),
    (
        RiskPlan,
        "criteria:\n  - metric: utility\n    at_least: 0\n    metric: x",
        "4: .* given twice",
    ),
    (RiskPlan, "criteria:\n  -\nseed: 1", "2: criteria: write its settings"),
    (
        RiskPlan,
        "seed: 1\ncriteria:\n#  - {metric: utility, at_least: 0.9}",
        "2: criteria has no value",
    ),
    (RiskPlan, "seed: 1\ncriteria: null", "2: criteria has no value"),
    (RiskPlan, "seed: 1\ncritera:", "2: critera is not a setting. Did you mean criteria"),
    (RiskPlan, "seed: 1\nutility:\n  u_fp:", "3: utility.u_fp has no value"),
    (RiskPlan, "seed:1", "1: it holds no settings.*a space after the colon"),
    (RiskPlan, "seed:1\nresamples: 200", "2: not valid YAML.*the line above"),
    (RiskPlan, "seed: 1\n---\nresamples: 200", "2: a second document"),
    (RiskPlan, "resamples: 1.000", "1: resamples: the point could mark"),
    (RiskPlan, "resamples: 1,000", "1: resamples: write a whole number"),
    (RiskPlan, "silencing: 1:30", "1: silencing: write a whole number"),
    (SandboxPolicy, "limits:\n  memory:\n  cpus: 1", "2: limits.memory has no value"),
    (SandboxPolicy, "limits:\nmemory: 1g", "1: limits has no value"),
    (SandboxPolicy, "limits: {memory: 1,5g}", "1: a comma in braces"),
    (Manifest, MANIFEST + "command: [run, --cut, 0,5]", "5: a comma between digits"),
    (Manifest, MANIFEST + "display_name: Model #2", "5: a # starts a remark"),
    (Manifest, MANIFEST + "display_name: Acme\n  threshold:0.2", "6: this would be read as more"),
    (Manifest, MANIFEST + "variables:\n  - HR\n    - Temp", "7: this would be read as more"),
    (Manifest, MANIFEST + "display_name: !New model", "5: YAML drops a word"),
    (Manifest, MANIFEST + "threshold: #0.2", "5: a # starts a remark"),
    (Manifest, MANIFEST + "display_name: 'Acme\nthreshold: 0.2", "5: not valid YAML"),
    (ExportMapping, VITALS + "    columns: {Pulse:HR, T: Temp}", "6: a colon has no space"),
    (ExportMapping, VITALS + "    columns:\n      Pulse:HR", "6: .*write its entries"),
    (ExportMapping, VITALS + "    columns:\n      T: Temp\n      Pulse:HR", "8: not valid YAML"),
    (ExportMapping, WIDE + "    availble:", "7: tables.v.availble is not a setting"),
    (ExportMapping, WIDE + "    encounter: Visit #", "7: a # starts a remark"),
    (ExportMapping, WIDE + "    only: {status: final, amended}", "7: a name in braces"),
    (ExportMapping, WIDE + "    skip:\n      status:", "8: tables.v.skip.status has no value"),
    (ExportMapping, WIDE + "    skip: {status: NULL}", "7: .*put it in quotes"),
    (ExportMapping, WIDE + "    skip: {unit: &E ward}", "7: YAML drops a word"),
    (ExportMapping, WIDE + "  labs:", "7: tables.labs has no value"),
    (ExportMapping, "codes:\n  \xa0\xa0K: Potassium", "2: it is indented with no-break"),
]


@pytest.mark.parametrize(("model", "text", "message"), SLIPS, ids=lambda value: str(value)[-24:])
@pytest.mark.parametrize("end", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_a_slip_is_refused_with_its_line(read, model, text, message, end):
    with pytest.raises(InputError, match=f"file.yaml, line {message}"):
        read(f"{text}\n".replace("\n", end), model)


def test_the_blanks_of_a_draft_are_passed_over(read):
    blanks = "    available:\n    codes:\n      K:    # 3 rows\ntimezone:  # the hospital's\n"
    assert read(WIDE + blanks + "words:\n  sex:\n    '2':\n", ExportMapping) == read(
        WIDE + "words: {sex: {}}", ExportMapping
    )


def test_null_says_that_an_optional_setting_is_not_given(read):
    (criterion,) = read(
        "criteria: [{metric: utility, at_least: 0, at_most: null}]", RiskPlan
    ).criteria
    assert (criterion.at_least, criterion.at_most) == (0, None)


def test_words_that_yaml_would_take_for_other_things_stay_as_typed(read):
    words = ["no", "on", "010", "1:30", "1e3", "0x1F", "2024-01-01", "1_000", "=", "No#2"]
    lines = "".join(f"  {word}: {word}\n" for word in words)
    assert read(f"codes:\n{lines}  null: x\n", ExportMapping).codes == {
        **{word: word for word in words},
        "null": "x",
    }
    assert read("seed: 010", RiskPlan).seed == 10


def test_remarks_tight_lists_and_wrapped_text_are_read(read):
    text = "scale: [0,95] # points\nthreshold: 45 #agreed\ndescription: Trained\n  at two sites\n"
    manifest = read(MANIFEST + text + "display_name: Acme  #2\n")
    assert (manifest.scale, manifest.threshold) == ((0, 95), 45)
    assert (manifest.description, manifest.display_name) == ("Trained at two sites", "Acme")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_mapping_as_notepad_saves_it(read, encoding):
    mapping = read("codes:\r\n  Créat: Creatinine in µmol/L\r\n", ExportMapping, encoding)
    assert mapping.codes == {"Créat": "Creatinine in µmol/L"}


def test_no_damaged_plan_raises_anything_but_an_input_error(read):
    plan = "seed: 3\nutility: {u_fp: -0.1}\ncriteria:\n  - metric: utility\n    at_least: 0.5\n"
    random = Random(1)
    refused = 0
    for _ in range(600):
        letters = list(plan)
        for _ in range(random.randint(1, 3)):
            letters[random.randrange(len(letters))] = random.choice("{}[],:#&*!?-~'\"\n\t |>")
        try:
            read("".join(letters), RiskPlan)
        except InputError:
            refused += 1
    assert 500 < refused < 600
