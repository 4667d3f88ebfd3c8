"""Bank."""
from __future__ import annotations
import os


def version():
    return 1
