import numpy as np
import pytest
from hypothesis import given
from hypothesis.strategies import binary, lists, sampled_from

from wardproof.files.settings import read_settings
from wardproof.schemas.errors import InputError
from wardproof.schemas.faults import VendorFault
from wardproof.schemas.model_server import ModelServer
from wardproof.tasks.risk.run.http_payloads import column, read_predictions, write_request
from wardproof.vendor_adapters.parsing import to_floats

NAN = np.nan
CSV = {"format": "csv"}


def risks(body, **server):
    settings = ModelServer(**server)
    return to_floats(column(read_predictions(settings, body), settings.risk))


@pytest.mark.parametrize(
    ("form", "template", "gap"),
    [
        ("dataframe_split", '{"dataframe_split":{"columns":["null"],"data":[[%s],[%s]]}}', "null"),
        ("features", '{"instances":[{"features":[%s]},{"features":[%s]}]}', "null"),
        ("instances", '{"instances":[[%s],[%s]]}', "null"),
        ("csv", "%s\n%s\n", '""'),  # a blank line would be skipped by most readers
    ],
)
def test_requests_keep_every_digit_and_every_gap(form, template, gap):
    table = np.array([[0.1 + 0.2], [NAN]])
    for as_nan, written in ((False, gap), (True, "NaN")):
        assert write_request(ModelServer(format=form, missing_as_nan=as_nan), ["null"], table) == (
            "text/csv" if form == "csv" else "application/json",
            (template % ("0.30000000000000004", written)).encode(),
        )


@pytest.mark.parametrize(
    ("body", "server", "expected"),
    [
        (b'{"predictions": [0.1, NaN, "0.3", true, null]}', {}, [0.1, NAN, NAN, NAN, NAN]),
        (b"[[0.1], [0.2]]", {}, [0.1, 0.2]),
        (b"NaN", {}, [NAN]),
        (b'{"predictions": [{"score": 0.1}]}', {}, [0.1]),
        (b'{"predictions": [[0.9, 0.1], [0.8]]}', {"risk": 1}, [0.1, NAN]),
        (b'{"predictions": [{"0": 0.9, "1": 0.1}]}', {"risk": 1}, [0.1]),
        (b'{"predictions": [[0.9, 0.1], {"a": 0.9, "b": 0.1}]}', {}, [NAN, NAN]),
        (b'{"predictions": [{"other": 0.9}, 0.9]}', {"risk": "score"}, [NAN, NAN]),
        (b'{"predictions": [{"p": [0.1], "q": 1}, {"p": [0.9, 0.1]}]}', {"risk": "p"}, [0.1, NAN]),
        (b"0.1\n\n1e-05\nnan\n0_1\n", CSV, [0.1, NAN, 1e-5, NAN, NAN]),
        (b"0.1,0.2\n", CSV, [0.1, 0.2]),
        (b"0.9,0.1\n", CSV | {"risk": 1}, [0.1]),
        (b"0.9,0.1\n0.8,0.2\n", CSV, [NAN, NAN]),
    ],
)
def test_a_risk_is_read_only_where_its_place_is_certain(body, server, expected):
    np.testing.assert_equal(risks(body, **server), expected)


def test_a_position_typed_in_a_file_is_a_position(tmp_path):
    (path := tmp_path / "server.yaml").write_text("risk: 1")
    assert column([[0.9, 0.1]], read_settings(path, ModelServer).risk) == [0.1]


@pytest.mark.parametrize(
    "line", ["risk: -1", "alert: flag", "health_path: ping", "scoring_path: /a b", "port: 70000"]
)
def test_a_setting_that_cannot_work_is_refused_by_name(tmp_path, line):
    (path := tmp_path / "server.yaml").write_text(line)
    with pytest.raises(InputError, match=f"server.yaml.*{line.partition(':')[0]}"):
        read_settings(path, ModelServer)


@pytest.mark.parametrize("body", [b"", b"<html>", b'{"error": 0}', b"[0.1", b"[" * 100_000])
def test_what_is_no_reply_is_malformed(body):
    with pytest.raises(VendorFault, match="malformed_output"):
        risks(body)


@given(
    lists(sampled_from([b"[", b"]", b",", b"\n", b"9" * 400, b"0.5", b"{}"]) | binary(max_size=2)),
    sampled_from([{}, CSV, CSV | {"risk": 1}, {"risk": "a"}]),
)
def test_any_body_gives_floats_or_a_named_fault(pieces, server):
    try:
        outcome = str(risks(b"".join(pieces), **server).dtype)
    except VendorFault as fault:
        outcome = fault.cause
    assert outcome in ("float64", "malformed_output")
