"""Runs the scripts that `fix` writes, and returns the values that a test could assert."""
