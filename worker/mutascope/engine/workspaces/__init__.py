"""Gives each slot its own writable view of the project, so that neither mutants nor tests can change the
user's files.

Large data is shown through an overlay where the kernel allows it, and is copied otherwise.
"""
