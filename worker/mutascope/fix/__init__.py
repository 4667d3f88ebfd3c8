"""Turns captured calls and findings into tests that kill survivors. The engine runs all processes for it.

`cases` reads the captured calls, `search` varies them until they tell a survivor from the original code,
`codegen` writes them as Python, and `patch` puts the new tests and the edits into the project's test files.
"""
