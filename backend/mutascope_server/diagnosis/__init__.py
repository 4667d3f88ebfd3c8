"""Shows why mutants survive and what is wrong with the tests.

A run's mutants and findings come in. Groups by cause and kills per test are stored once, and pages show
them.
"""
