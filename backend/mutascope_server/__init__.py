"""The dashboard and its database."""
