"""Reads the tested project without running it.

Settings come in, and its files, interpreter, mutants and changes since a git ref come out.
"""
