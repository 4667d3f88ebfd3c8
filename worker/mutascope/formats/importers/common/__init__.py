"""What the importers share.

These are the limits on size, safe readers of XML and SQLite, a parser of diffs, and a builder for reports
that lack the source.
"""
