"""Stores what people decide about survivors.

Decisions come in from pages, the API or a triage file, and are stored as marks. `matches` finds the marks
that apply to a run.
"""
