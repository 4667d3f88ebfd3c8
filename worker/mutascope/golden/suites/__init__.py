"""Turns the golden suites that the settings declare into pytest items, and runs them."""
