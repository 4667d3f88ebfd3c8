"""Alembic revisions. A released one is never edited."""

from pathlib import Path

FOLDER = Path(__file__).parent
