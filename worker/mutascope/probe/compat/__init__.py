"""The private APIs of CPython and pytest that the probe calls. Each has a contract test in `tests/probe`.

On a release that is newer than those tested, `engine.project.interpreter` turns the shortcuts off.
"""
