"""Keeps a task away from the database, from other projects and from the worker. See docs/workers.md."""
