"""Measurements of the server and its workers: uploads, pages, jobs and pull requests."""
