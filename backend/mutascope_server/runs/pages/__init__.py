"""The pages of a run, a file and a mutant.

Rows from `queries` come in, and HTML with the mutants as diffs goes out. Other features' pages reuse the
diffs and filters.
"""
