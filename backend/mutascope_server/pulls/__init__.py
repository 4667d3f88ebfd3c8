"""Reviews pull requests.

A webhook's event or an upload from CI comes in, and becomes a `Push`: one try at reviewing one head commit.
The push gets a job, its run becomes a review, and that goes out to the forge. `background.py` runs these
steps as Celery tasks.
"""
