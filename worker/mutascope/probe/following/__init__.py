"""Follows a survivor's changed value from the mutated expression, through its function, to the test.

The engine wraps that expression in a call of `hooks`, in the original and in the mutant alike. The tests run
on the original to record what happens, and then on the mutant to compare. So a run evaluates each expression
once, as it always does. These runs come after the verdicts, and decide none.
"""
