"""Decides who may do what.

A cookie or a token comes in with a request, and a `Caller` with rights goes out. Routes get projects and
runs only through `web.guards`, which checks those rights.
"""
