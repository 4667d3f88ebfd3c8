"""Gives each slot a writable view of the project, so that mutants and tests cannot change the user's files.

An `Inventory` comes in and a `Workspace` comes out. Large data is overlaid where possible, or else copied.
"""
