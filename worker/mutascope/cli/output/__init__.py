"""Prints to the terminal: a run's progress while it goes on, and the summary of its report."""
