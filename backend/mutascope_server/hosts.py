"""Which addresses and host names count as this machine."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def is_allowed(header: str, names: Collection[str]) -> bool:
    """Any web page can point a name of its own at 127.0.0.1 and read the answers, but not an address."""
    try:
        name = urlsplit(f"//{header}").hostname or ""
        if name != "localhost" and not name.endswith(".localhost") and name not in names:
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
