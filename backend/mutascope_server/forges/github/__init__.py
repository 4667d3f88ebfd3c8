"""GitHub: reads its webhook events, and writes comments, check runs and commit statuses with a token or as
an App.
"""
