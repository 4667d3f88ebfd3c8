"""Runs the tests without any mutant.

It fills in the `Suite`: which code each test runs, which tests cannot be trusted, and the fastest mode
that gives the same results as a new interpreter.
"""
