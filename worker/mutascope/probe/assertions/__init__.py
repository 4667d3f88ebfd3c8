"""Watches the values that tests compare.

Calls are tapped where they stand in test code. No library is patched, since torch and NumPy dispatch on the
identity of their functions, and the product's own code must run as it is.
"""
