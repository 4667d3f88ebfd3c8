"""Reads the data files of golden suites. A path comes in, and its cases go out. Nothing is ever executed."""
