"""Chooses which of the project's mutants a run is for: a shard, one id, the change since a git ref, or the
counterparts of another commit's survivors.
"""
