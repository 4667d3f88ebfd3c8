"""The job queue, which lives in the database and is shared by servers and workers.

Users submit jobs through the API, the pages or the command line. Workers claim a job's tasks under leases,
and write results that become a run. Celery only tells workers when to look.
"""
