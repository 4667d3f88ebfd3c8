"""Takes a mutant from its plan to a verdict.

It decides which tests run next, and whether a failure was caused by the mutant.
"""
