"""The data that the stages hand to each other: what is known about the unmutated tests, the plan for a
mutant, and its verdict.

Nothing here starts a process.
"""
