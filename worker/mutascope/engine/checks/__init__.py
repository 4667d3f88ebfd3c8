"""Runs golden cases and optimizer checks without any mutant.

Settings come in, and a report with their results comes out.
"""
