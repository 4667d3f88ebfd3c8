"""Writes reports to the database and reads them back.

A `Report` comes in, from an upload, a job or a local folder, and becomes a run or one part of a run.
"""
