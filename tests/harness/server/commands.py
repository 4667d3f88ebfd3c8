"""Collects the commands that pages offer for copying, and runs them as a user would."""

import os
import re
import subprocess
import sys

_COMMANDS = """() => [...document.querySelectorAll("main code")]
  .filter((code) => !code.querySelector("var") && !code.closest(".diff, .snippet, .line"))
  .map((code) => code.textContent).filter((text) => /^(mutascope|pytest) /.test(text))"""


def shown_commands(page, url, start):
    """Visits the pages below `start`, and returns their commands. It visits only one mutant's page."""
    pending, seen, found = [start], {start}, {}
    for path in pending:
        page.goto(url + path)
        found |= dict.fromkeys(page.evaluate(_COMMANDS))
        for target in page.evaluate("[...document.links].map((link) => link.pathname)"):
            kind = re.sub(r"/(mutants|groups|findings)/.*", r"/\1/", target)
            is_page = target.startswith(f"{start}/") and not re.search("/patches/|/compare|[.]patch$", target)
            if is_page and kind not in seen:
                seen.add(kind)
                pending.append(target)
    return list(found)


def paste(project, command):
    """Runs the text in a shell, and returns the exit code and the output."""
    path = os.pathsep.join((os.path.dirname(sys.executable), project.environment["PATH"]))
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 480}
    environment = project.environment | {"PATH": path}
    done = subprocess.run(command, shell=True, cwd=project.root, env=environment, check=False, **options)
    return done.returncode, done.stdout
