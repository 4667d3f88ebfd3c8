"""Helpers for tests of the server: databases, applications, workers and browsers."""
