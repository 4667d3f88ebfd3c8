"""The fork servers, which start a test run for each request of the engine, and report its exit code.

`warm` forks after collection, and `swap` then loads the mutant into the fork.
"""
