"""What a report holds beside its mutants, such as findings, golden cases and a fix.

Each kind has a module with its types, and with the functions that merge and compare them.
"""
