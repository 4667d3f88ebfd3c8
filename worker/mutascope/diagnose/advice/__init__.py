"""Words the evidence for a survivor, and the test that would kill it.

A summary may name any variable. A next step names only what the author of a test can set or look at, and
holds no observed value, so that survivors which one test would kill get the same text.
"""
