"""Talks to GitHub and GitLab, and knows no database.

Webhook requests come in and are verified and parsed into the events of `model.py`. Comments and checks go out
through the `Forge` protocol, which `connections.Forges` opens with the right credentials.
"""
