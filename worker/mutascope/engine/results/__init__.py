"""Turns verdicts and baselines into the report's contents: each survivor's cause, the tolerances of the
comparisons, the test results and the notes.
"""
