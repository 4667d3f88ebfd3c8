"""A script that drops rights through Landlock, and then executes a command.

Its arguments are `RULE... -- COMMAND`. It imports nothing of Mutascope, so that it starts quickly.
"""

import contextlib
import ctypes
import os
import struct
import sys

#: A file rule looks like `read=/usr`. Without any file rule, file access is not restricted.
READ, WRITE, LIST, WRITE_UNLISTED = "read", "write", "list", "write-unlisted"
#: A rule such as `close=5432` forbids connecting to that TCP port.
CLOSE = "close"
#: The Landlock ABI version that introduced each feature.
MOVES_FILES, TRUNCATES, CLOSES_PORTS, SCOPES, CLOSES_SOCKET_FILES = 2, 3, 4, 6, 9

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_RULE, _PORT_RULE, _CONNECT = 1, 2, 2
#: These scopes forbid signals to outside processes, and connections to their abstract sockets.
_BOTH_SCOPES = 3
_RIGHTS_SINCE = {1: 0x1FFF, MOVES_FILES: 0x2000, TRUNCATES: 0x4000, CLOSES_SOCKET_FILES: 0x10000}
_LISTING, _READING, _OF_A_FILE = 0x8, 0xD, 0x14007
_RIGHTS = {READ: _READING, WRITE: -1, LIST: _LISTING, WRITE_UNLISTED: ~_LISTING}
_PR_SET_NO_NEW_PRIVS, _CAPABILITY_VERSION = 38, 0x20080522
_LIBC = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    """Return the kernel's Landlock ABI version, or 0 if it has no Landlock."""
    return max(0, int(_LIBC.syscall(_CREATE_RULESET, None, 0, 1))) if sys.platform == "linux" else 0


def command(rules: list[tuple[str, object]]) -> list[str]:
    """Return the prefix for the task's command."""
    return [sys.executable, "-I", "-S", __file__, *(f"{kind}={value}" for kind, value in rules), "--"]


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock failed: {os.strerror(ctypes.get_errno())}")
    return result


def _restrict(paths: list[tuple[str, str]], closed_ports: set[int]) -> None:
    known = version()
    files = sum(rights for since, rights in _RIGHTS_SINCE.items() if since <= known) if paths else 0
    network = _CONNECT if closed_ports and known >= CLOSES_PORTS else 0
    scopes = _BOTH_SCOPES if known >= SCOPES else 0
    if not (files or network or scopes):
        return
    ruleset = _checked(_LIBC.syscall(_CREATE_RULESET, struct.pack("QQQ", files, network, scopes), 24, 0))
    for kind, path in paths:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            descriptor = os.open(path, os.O_PATH)
            rights = _RIGHTS[kind] & files & (-1 if os.path.isdir(path) else _OF_A_FILE)
            rule = struct.pack("=Qi", rights, descriptor)
            _checked(_LIBC.syscall(_ADD_RULE, ruleset, _PATH_RULE, rule, 0))
            os.close(descriptor)
    for port in set(range(2**16)) - closed_ports if network else ():  # Landlock has no deny rules.
        _checked(_LIBC.syscall(_ADD_RULE, ruleset, _PORT_RULE, struct.pack("QQ", _CONNECT, port), 0))
    _checked(_LIBC.syscall(_RESTRICT_SELF, ruleset, 0))


def main() -> None:
    end = sys.argv.index("--")
    rules = [(kind, value) for kind, _, value in (rule.partition("=") for rule in sys.argv[1:end])]
    _checked(_LIBC.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    closed_ports = {int(port) for kind, port in rules if kind == CLOSE}
    _restrict([rule for rule in rules if rule[0] != CLOSE], closed_ports)
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0))
    _checked(_LIBC.capset(header, bytes(24)))  # Drop all capabilities, even as root.
    os.execv(sys.argv[end + 1], sys.argv[end + 1 :])


if __name__ == "__main__":
    main()
