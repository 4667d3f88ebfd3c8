"""GitLab: reads its webhook events, and writes notes and commit statuses."""
