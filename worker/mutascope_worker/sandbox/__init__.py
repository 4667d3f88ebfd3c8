"""Keeps a task away from the database, from other projects and from the worker.

A `View` of the paths that it may see comes in, and a bubblewrap or Landlock command line goes out. See
docs/workers.md.
"""
