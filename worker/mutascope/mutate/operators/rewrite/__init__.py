"""Builds the edits that the ML operators yield, keeping precedence, commas and comments correct."""
