"""Watches the values that tests compare.

The calls in test code are instrumented. No library is patched, since torch and NumPy dispatch on the
identity of their functions, and the product's own code must run as it is.
"""
