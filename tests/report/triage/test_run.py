"""`mutascope run` applies the triage marks."""

from harness.projects import ADD, by_id
from mutascope.engine.project.changes import GitChanges
from mutascope.engine.project.inventory import take_inventory
from mutascope.engine.scope.since import ChangeSelector
from mutascope.report.model import SURVIVORS
from mutascope.report.triage import file


def test_marks_pass_the_gate_and_cost_no_verdict(project):
    first = project.write(ADD).run("--fail-under=100", code=1)
    survivors = [mutant.id for _, mutant in first.mutants() if mutant.status in SURVIVORS]
    project.command("triage", *survivors, "--as=accepted", "--note=Not worth it")
    marks = file.read(project.root)
    lapsed = marks[0]._replace(anchor=f"{0:016}.{0:016}", state="equivalent")
    file.write(project.root, [lapsed, *marks[1:]])
    second = project.run("--fail-under=50")
    assert by_id(second) == by_id(first) and second.score == first.score < 50 <= second.adjusted_score
    assert all(mutant.reused for _, mutant in second.mutants()) and "without mutants" not in project.output
    assert "Score 33.3%, adjusted 66.6%" in project.output and "1 outdated triage mark" in project.output
    assert {mutant.triage.note for _, mutant in second.mutants() if mutant.triage} == {"Not worth it"}


def test_the_file_is_no_change_to_a_since_run(project):
    def is_widened():
        changes = GitChanges(project.root, "main")
        return ChangeSelector(changes, take_inventory(project.root, ())).may_involve_tests

    project.write(ADD).commit()
    file.write(project.root, [])
    assert not is_widened()
    project.write({"data.json": "{}"})
    assert is_widened()
