"""Reads test code without running it: scopes, imports, fixtures, the values of variables, and what each
check compares.
"""
