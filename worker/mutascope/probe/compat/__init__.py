"""The private APIs of CPython, pytest and torch that the probe calls, with contract tests in `tests/probe`.

On a release that is newer than those tested, `engine.project.interpreter` turns the shortcuts off.
"""
