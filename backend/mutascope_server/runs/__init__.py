"""Runs, which are reports stored in the database.

A report comes in through `store`. `queries` and `history` read its rows, and `api` and `pages` serve them.
"""
