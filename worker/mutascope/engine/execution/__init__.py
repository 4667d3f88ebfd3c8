"""Runs pytest in workspaces, through the probe.

A selection of tests and the edited files come in, and an `Attempt` that says what happened comes out.
Nothing here decides a verdict.
"""
