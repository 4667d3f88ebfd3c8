"""Runs the tests again after the verdicts, to see where each survivor's changed value goes.

`probe.following` does the watching. Here, `survivor` keeps what is known, `runs` starts the runs, and
`schedule` chooses them, so that they take only a small share of the whole time.
"""
