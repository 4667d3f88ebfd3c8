"""What the importers share: limits on size, safe readers of XML and SQLite, a parser of diffs, and a builder
for reports without source.
"""
