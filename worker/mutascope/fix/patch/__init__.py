"""Builds the patch: new test functions, edits to existing tests, and the files that hold them."""
