"""Runs a command without some system calls, as in a container: `restricted.py CALL,... COMMAND...`."""

import ctypes
import errno
import os
import platform
import struct
import sys

UNSHARE, CLONE = {"x86_64": (272, 56), "aarch64": (97, 220)}[platform.machine()]
NUMBERS = {"unshare": UNSHARE, "landlock": 444}
IF_ANY_BIT, FIRST_ARGUMENT, NEW_NAMESPACES = 0x45, 16, 0x7E020000
LOAD, IF_EQUAL, RETURN, REFUSE, ALLOW = 0x20, 0x15, 0x06, 0x50000 | errno.EPERM, 0x7FFF0000
SET_NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2

steps = [(LOAD, 0, 0, 0)]
for name in sys.argv[1].split(","):
    steps += [(IF_EQUAL, 0, 1, NUMBERS[name]), (RETURN, 0, 0, REFUSE)]
if "unshare" in sys.argv[1]:  # bubblewrap makes its namespaces with `clone`
    steps += [(IF_EQUAL, 0, 3, CLONE), (LOAD, 0, 0, FIRST_ARGUMENT)]
    steps += [(IF_ANY_BIT, 0, 1, NEW_NAMESPACES), (RETURN, 0, 0, REFUSE)]
steps.append((RETURN, 0, 0, ALLOW))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[2], sys.argv[2:])
