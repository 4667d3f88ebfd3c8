"""Reads test code without running it.

The project's files come in. The lint rules get resolved names, fixtures, the values of variables and what
each check compares.
"""
