"""Runs, which are reports stored in the database.

`store` turns a report into rows and back. `queries` and `history` read those rows for the API and for
`pages`.
"""
