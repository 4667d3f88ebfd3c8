"""The data that the engine's stages exchange. Nothing here starts a process.

A `Suite` describes the unmutated tests, a `Plan` names a mutant's tests, and a `Verdict` holds the result.
"""
