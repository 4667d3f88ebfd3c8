"""What a report holds beside its mutants, a module for each kind: its types, and how to merge and compare
them.
"""
