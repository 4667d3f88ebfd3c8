"""Command prefixes that simulate machines with and without overlays, Landlock or disk space."""

import functools
import subprocess
import sys
from pathlib import Path

from harness import lacking
from mutascope.probe.confinement import has_landlock

_RESTRICTED = [sys.executable, str(Path(__file__).with_name("restricted.py"))]
_PREFIXES = {
    # An ordinary user, also where the tests run as root.
    "overlay": ["unshare", "--map-user=1000", "--map-group=1000"],
    "landlock": [*_RESTRICTED, "unshare"],
    "bare": [*_RESTRICTED, "unshare,landlock"],
}
SYSTEMS = list(_PREFIXES)


@functools.cache
def _has_namespaces():
    return subprocess.run(["unshare", "-rm", "true"], capture_output=True, check=False).returncode == 0


def prefix_for(system):
    if sys.platform != "linux":
        lacking("Linux")
    if system == "overlay" and not _has_namespaces():
        lacking("user namespaces")
    if system == "landlock" and not has_landlock():
        lacking("Landlock")
    return _PREFIXES[system]


def with_small_disk(folder, size, then=":"):
    """Returns a prefix that mounts a tmpfs of this size at `folder`, and then runs the shell code `then`."""
    prefix_for("overlay")
    script = f'mount -t tmpfs -o size={size} none "$0" && {{ {then}; exec "$@"; }}'
    return ["unshare", "-rm", "sh", "-c", script, str(folder)]
