"""Searches for inputs that tell a survivor from the original code, by shrinking and varying the captured
calls.
"""
