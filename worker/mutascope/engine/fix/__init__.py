"""The test runs of `mutascope fix`: trying edits, capturing and replaying calls, and proving remedies.

A report's survivors come in, and a proven patch comes out.
"""
