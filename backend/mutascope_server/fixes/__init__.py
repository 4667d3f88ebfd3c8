"""Stores and shows what `mutascope fix` has made.

A report's remedies and patches come in, and pages, JSON and patch downloads go out.
"""
