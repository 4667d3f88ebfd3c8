"""`mutascope worker`: a node that runs the tasks of jobs.

A Celery message wakes a slot (`node.py`), which claims a task in the database. `task_runner.py` checks out
the commit, starts `task_process` in a sandbox, and writes its verdicts back.
"""
