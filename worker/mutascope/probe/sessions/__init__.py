"""Runs pytest for one job, and sends the results to the engine as events.

`session` uses the probe's own test loop, `plain` uses pytest's, and `checks` runs only golden cases or
optimizer checks.
"""
