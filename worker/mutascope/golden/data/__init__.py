"""Reads files of cases as data. Nothing in them is ever executed."""
