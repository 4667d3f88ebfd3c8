"""Checks that a variant of a computation gives the outputs and gradients of a reference."""
