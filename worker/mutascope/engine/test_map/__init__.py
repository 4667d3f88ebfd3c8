"""Remembers which functions each test file runs and which files it reads, so that a run can leave it out.

`mapper.py` runs the test files, `entries.py` sums up each, `stored.py` is the format, and `current.py` finds
the entries that still hold after an edit. `shared_state.py` and `references.py` bound what a file may do in
the company of others. The map never kills a mutant. It only says which tests cannot.
"""
