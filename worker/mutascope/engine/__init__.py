"""The mutation engine. It gives each mutant the verdict that a fresh pytest would give it.

Settings come in and a report goes out. Start reading at `run.py`, which calls the subpackages in order.
"""
