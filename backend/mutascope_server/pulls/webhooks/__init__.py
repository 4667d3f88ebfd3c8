"""Receives the forges' webhooks.

A delivery is verified and stored at once, and later turned into changes of pull requests and jobs.
"""
