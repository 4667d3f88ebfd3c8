"""Gives each mutant the verdict that a fresh pytest would give it."""
