"""A fake GitHub and GitLab on loopback, which enforces their documented limits."""

from .hooks import Hook
from .stand_in import StandIn
from .state import Request, Shown

__all__ = ["Hook", "Request", "Shown", "StandIn"]
