"""Measures the values that tests compare, and reports each comparison's error and tolerance.

Test code is instrumented as it is imported. No library is patched, since torch and NumPy dispatch on the
identity of their functions, and the code under test must run unchanged.
"""
