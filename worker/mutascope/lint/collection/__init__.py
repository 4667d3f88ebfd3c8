"""Finds the tests that pytest would collect, with their marks and the helpers and fixtures that each one
reaches.
"""
