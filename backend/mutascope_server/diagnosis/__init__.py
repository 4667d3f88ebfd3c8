"""Shows why mutants survive and what is wrong with the tests.

A run's mutants and findings come in. Groups of survivors and kills per test are stored, and shown as pages.
"""
