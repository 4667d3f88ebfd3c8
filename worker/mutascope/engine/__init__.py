"""Gives each mutant the verdict that a fresh pytest would give it.

Settings come in and a report goes out. Start at `run.py`, which calls the folders in the order of the
stages.
"""
