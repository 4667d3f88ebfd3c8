"""The formats of other tools.

`importers` turns their files into a report, and `exports` turns a report into files that they read.
"""
