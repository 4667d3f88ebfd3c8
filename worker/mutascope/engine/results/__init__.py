"""Fills in the report.

Verdicts and baselines come in. Each survivor's cause, the tolerances of the tests' comparisons, and the
report's findings and notes go out.
"""
