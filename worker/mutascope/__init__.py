"""Mutation testing for PyTorch projects."""

__version__ = "0.1.0"
