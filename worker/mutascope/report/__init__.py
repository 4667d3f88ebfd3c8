"""The report: the document with a run's mutants and verdicts, which the engine writes and the server stores.

JSON comes in through `decoder`, and becomes the types in `model` and `sections`.
`document` writes it out again, and `shards` merges the reports of one run's shards.
"""
