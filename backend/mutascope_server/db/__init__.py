"""Opens the database and migrates it.

A URL comes in, and a SQLAlchemy engine with up-to-date tables goes out. Each feature declares its own
tables, on the base class in `base`.
"""
