"""Runs a test file for the test map, which also needs to know what the file leaves behind for others."""
