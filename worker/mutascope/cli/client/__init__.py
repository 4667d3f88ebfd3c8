"""Uploads reports.

It finds the server, the token and the commit, posts each report, and says what the server replied.
"""
