"""Builds the review of a push from its run and a base run, keeps it up to date, and publishes it on the
forge as a comment and a check.
"""
