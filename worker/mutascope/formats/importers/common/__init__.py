"""What the importers share: size limits, and readers for untrusted XML, SQLite, diffs and paths.

`partial` builds a report from a format that lacks the source.
"""
