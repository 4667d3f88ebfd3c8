"""Receives reports over HTTP.

A request body in any importable format comes in, is spooled to disk and parsed, and is stored as a run in
one transaction.
"""
