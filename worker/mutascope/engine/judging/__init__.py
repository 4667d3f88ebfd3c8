"""Decides which tests a mutant meets next, and whether a failure was caused by the mutant.

A mutant and its `Plan` come in, and a `Verdict` comes out. The rules are in `next_step.py`.
"""
