"""Findings, golden cases and optimizer checks may hold any JSON, and are written back unchanged."""

import json

import pytest

from mutascope.report.decoder import from_json
from mutascope.report.document import to_bytes, to_json
from mutascope.report.sections.findings import Finding


def read(**ours):
    return from_json({"files": {}, "mutascope": ours})


def test_unknown_and_ill_typed_fields_keep_their_values_and_their_order():
    finding = {"mine": [None], "line": "7", "test": "t", "mutants": ["a", 1], "rule": "r", "message": ""}
    case = {"used": {}, "status": "failed", "case": "c", "values": [3, {"path": "p", "shape": "x"}]}
    target = {"checks": [{"plot": 1, "status": "passed", "name": "n", "state": None}], "target": "m:O"}
    given = {"findings": [finding], "golden": [case], "optimizers": [target]}
    report = read(**given)
    written = json.loads(to_bytes(report))["mutascope"]
    assert json.dumps({name: written[name] for name in given}) == json.dumps(given)
    assert (report.findings[0].line, report.findings[0].mutants) == (None, ["a"])
    assert [(value.path, value.shape) for value in report.golden[0].worst_values] == [("p", [])]
    assert (report.optimizers[0].checks[0].plot.curves, report.optimizers[0].checks[0].state) == ([], None)


def test_a_record_is_built_under_the_names_that_json_has():
    finding = Finding(rule="red", next_step="Mend it.")
    assert Finding.of(finding, rule="flaky") == {"rule": "flaky", "nextStep": "Mend it."}
    assert (finding.rule, finding.path) == ("red", "")


def test_nulls_whole_floats_and_empty_values_of_other_producers_are_read():
    location = {"start": {"line": 1.0, "column": 1}, "end": {"line": 1, "column": 2}}
    mutant = {
        "id": 1,
        "status": "Killed",
        "location": location,
        "coveredBy": "",
        "mutascope": [],
        "\ud800": 1,
    }
    file = {"source": "x", "mutants": [mutant], "mutascope": None}
    report = from_json({"files": {"a.py": file}, "mutascope": {"notes": None, "engine": {"a": None}}})
    assert json.dumps(to_json(report)["files"]["a.py"]["mutants"][0]["location"]["start"]["line"]) == "1"
    assert (report.notes, report.engine) == ([], {"a": None})


@pytest.mark.parametrize(
    ("ours", "message"),
    [
        ({"seconds": "1"}, "'seconds' should be a number"),
        ({"commit": 1}, "'commit' should be text"),
        ({"notes": ["a", 1]}, "'notes[1]' should be text"),
        ({"scope": {"a": 1}}, "'scope[*]' should be text"),
        ({"pullRequest": -1}, "'pullRequest' is out of range"),
        ({"testResults": [{"name": "t"}]}, "in testResults[0], 'outcome' is missing"),
        ({"fix": {"remedies": [{"kind": 1}]}}, "in remedies[0], 'kind' should be text"),
    ],
)
def test_a_wrong_field_is_named_with_its_place(ours, message):
    with pytest.raises(ValueError) as caught:
        read(**ours)
    assert str(caught.value) == message
