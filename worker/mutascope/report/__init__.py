"""The report, which the engine writes and the server stores.

`model` and `sections` have its types. `document` writes it as JSON, `decoder` reads JSON that `schema` has
checked, and `shards` merges the reports of one run.
"""
