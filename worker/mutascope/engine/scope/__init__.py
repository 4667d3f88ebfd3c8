"""Chooses which of the project's mutants a run tests, by `--shard`, `--id`, `--since` or `--for`.

All mutants and the settings come in. The chosen mutants, and a description of the change, come out.
"""
