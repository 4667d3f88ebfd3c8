"""Checks each published CI snippet against the rules by which its service runs jobs and steps."""

import json
import re

import jinja2
import pytest
import yaml

from harness import ROOT


def published():
    templates = jinja2.Environment()
    templates.filters["quoted"] = json.dumps
    for path in sorted(ROOT.glob("frontend/mutascope_ui/templates/pulls/ci_*.yml")):
        yield (
            path.name,
            templates.from_string(path.read_text()).render(branch="main", site="", project={"name": "a"}),
        )
    for path in sorted(ROOT.glob("examples/*.yml")):
        yield path.name, path.read_text()
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for text in re.findall(r"```yaml\n(.*?)```", path.read_text(), re.DOTALL):
            yield path.name, text


def snippets(word):
    found = [pytest.param(yaml.safe_load(text), id=name) for name, text in published() if word in text]
    assert len(found) >= 3
    return found


@pytest.mark.parametrize("snippet", snippets("script:"))
def test_a_gitlab_snippet_starts_no_pipeline_that_lacks_the_projects_jobs(snippet):
    """GitLab puts all jobs without conditions into the same pipelines, which `workflow` would change."""
    assert "workflow" not in snippet
    assert not [key for job in snippet.values() for key in ("rules", "only", "except") if key in job]


@pytest.mark.parametrize("snippet", snippets("runs-on:"))
def test_a_github_workflow_answers_the_merge_queue(snippet):
    assert {"pull_request", "merge_group"} <= set(snippet[True])  # YAML reads `on` as true


@pytest.mark.parametrize("snippet", snippets("uses:"))
def test_a_github_step_that_sends_a_report_also_runs_after_a_failure(snippet):
    """Unless its `if` has a status function, GitHub skips a step once an earlier one has failed."""
    steps = snippet if isinstance(snippet, list) else snippet["jobs"]["mutants"]["steps"]
    for step in steps:
        if re.search(r"mutascope (upload|convert)|upload-sarif", str(step)):
            assert "!cancelled()" in step["if"]
