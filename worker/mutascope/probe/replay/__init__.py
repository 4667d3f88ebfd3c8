"""The probe's part of `fix`. It captures the calls that tests make, and sends them to the engine.

It then replays the scripts that the engine writes from them, and returns the values to assert.
"""
