"""GitHub: parses its webhook events, and writes comments, check runs and statuses, with a token or an App."""
