"""Reviews a change.

`build` takes the reports of the head and its base, and returns the new survivors, the regressions and the
result of each gate. `comment` and `annotations` render that for a forge.
"""
