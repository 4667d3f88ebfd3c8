"""The pages of a run, a file and a mutant, which other features borrow diffs and filters from.

Rows from `queries` come in, and HTML with the mutants as diffs goes out.
"""
