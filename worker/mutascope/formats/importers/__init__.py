"""Reads a file, folder or archive in any known format, and returns a checked report.

`detect` tells the format from the content, and each tool has a module of its own.
"""

from mutascope.formats.importers.archives import gunzip
from mutascope.formats.importers.common.limits import MAX_BYTES
from mutascope.formats.importers.reader import read_any, read_many

__all__ = ["MAX_BYTES", "gunzip", "read_any", "read_many"]
