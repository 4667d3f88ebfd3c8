"""The machine that a run is on: its cores, memory, locks and outages, and the removal of what a run leaves.

Nothing here knows about projects or mutants.
"""
