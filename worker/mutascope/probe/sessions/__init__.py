"""The three ways in which the probe runs pytest: with its own test loop, as plain pytest, and for golden
cases and optimizer checks alone.
"""
