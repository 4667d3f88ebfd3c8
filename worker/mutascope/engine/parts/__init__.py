"""Runs the suite in parts, likeliest test files first, so that no mutant waits for the whole suite.

A *part* is a set of test files with a baseline of its own. Start at `schedule.py`, which chooses the parts.
"""
