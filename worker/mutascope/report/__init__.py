"""The report, which the engine writes and the server stores.

`model` has its types, `decoder` and `encoder` turn it from and into JSON, and `shards` merges the reports
of one run.
"""
