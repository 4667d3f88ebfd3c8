"""Declares optimizer suites, runs them and reads their checks."""

import json
import subprocess

_RUN_SCRIPTS = """
import json, sys
endings = []
for script in json.load(sys.stdin):
    try:
        exec(script, {"__name__": "__main__"})
        endings.append("")
    except Exception as error:
        endings.append(f"{type(error).__name__}: {error}")
print(json.dumps(endings))
"""


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value)


def declare(project, suites):
    lines = [f"optim.{json.dumps(name)} = {_toml(fields)}" for name, fields in suites.items()]
    return project.write({"mutascope.toml": "\n".join(lines)})


def optim(project, *arguments, code=0):
    """Runs `mutascope optim`, and returns the checks by suite or target and then by name."""
    project.output = project.command("optim", f"--python={project.python}", *arguments, code=code)
    return checks_of(project.last_report()) if code < 2 else None


def checks_of(report):
    return {
        entry.get("suite", entry["target"]): {check["name"]: check for check in entry["checks"]}
        for entry in report.optimizers
    }


def with_status(found, *statuses):
    return {
        (suite, name): check.get("message")
        for suite, checks in found.items()
        for name, check in checks.items()
        if check["status"] in statuses
    }


def run_scripts(project, scripts):
    """Returns what each script raises when run without Mutascope or the project on the path."""
    command = [project.python, "-I", "-c", _RUN_SCRIPTS]
    return json.loads(
        subprocess.check_output(command, input=json.dumps(scripts), cwd=project.root, text=True)
    )
