"""Tells the ML operators which values are arrays, what a call does, and where gradients flow."""
