"""The pytest plugins and hooks that the sessions share.

They set pytest's options, name and run the tests, and report the results to the engine.
"""
