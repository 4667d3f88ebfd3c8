"""Triage marks: what people have decided about survivors.

A mark names its mutant by an anchor (`anchors`), which lasts until the mutated function changes. `marks`
matches marks to a report's survivors, `updates` edits a list of marks, and `file` reads and writes it.
"""
