"""Saves each verdict with a digest of all that it depends on, and reuses it while that digest is unchanged.

A mutant and its plan come in, and the saved verdict comes out if it still holds. Start at `reuse.py`.
"""
