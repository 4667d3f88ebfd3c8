"""Saves each verdict with a digest of everything that it depends on, and reuses it while that digest is
unchanged.
"""
