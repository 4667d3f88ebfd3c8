"""Reports from any known format, told apart by their content."""

from mutascope.report.importers.archives import gunzip
from mutascope.report.importers.limits import MAX_BYTES, MAX_MUTANTS
from mutascope.report.importers.reading import read_any, read_many

__all__ = ["MAX_BYTES", "MAX_MUTANTS", "gunzip", "read_any", "read_many"]
