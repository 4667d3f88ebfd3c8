"""Shows a run's golden cases and optimizer checks.

The report's entries come in, and pages with tables, plots and each case's history go out.
"""
