"""Projects, with their settings and encrypted credentials.

Forms and commands create and change them here, and the home page shows a project's latest runs.
"""
