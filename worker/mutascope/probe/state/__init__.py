"""Finds out what a test leaves behind for later tests, by comparing objects, modules and process settings
before and after it.
"""
