"""`mutascope worker`: a Celery worker that does the tasks of jobs."""
