"""Receives reports over HTTP.

A request body in any importable format is spooled to disk, parsed, and stored as a run in one transaction.
"""
