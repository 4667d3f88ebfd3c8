"""Watches a test while it runs: the lines that it executes, the files that it reads, and the values that
reach some functions.
"""
