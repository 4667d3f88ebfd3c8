"""The machine that a run is on: its cores and memory, locks shared with other runs, outages, and the clean-
up of processes and scratch folders.

Nothing here knows about projects or mutants.
"""
