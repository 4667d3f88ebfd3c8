"""Measures how many real bugs a mutant would have pointed at. docs/real-bugs.md has the method."""
