"""Finds the tests in which a mutant changes no value, while the original runs.

The engine puts a call before each expression that has a mutant. There, `checker` has `evaluator` compute what
the original and the mutant would give. If they always agree in a test, the mutant cannot affect that test.
"""
