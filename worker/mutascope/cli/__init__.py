"""The `mutascope` command."""
