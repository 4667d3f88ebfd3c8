"""Serves `fix`: records the calls that tests make, and runs the scripts that the engine writes from them."""
