"""The test runs that `mutascope fix` needs: to try edits, to capture and replay calls, and to prove
remedies.

A report's survivors come in, and a proven patch comes out.
"""
