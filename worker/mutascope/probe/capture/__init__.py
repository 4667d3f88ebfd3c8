"""The probe's first part of `fix`. It captures the calls that tests make, and sends them to the engine.

It also makes up calls for the functions that no test calls.
"""
