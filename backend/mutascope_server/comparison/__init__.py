"""Compares two stored runs.

Their ids come in, and what became of each survivor goes out, as a page or as JSON. The matching itself is
in `mutascope.report.comparison`.
"""
