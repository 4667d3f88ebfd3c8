"""Explains why mutants survive, and what is wrong with tests.

The project's source and what its tests did come in; causes, evidence and findings go out. Nothing here
runs or imports the project.
"""
