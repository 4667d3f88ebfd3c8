"""Tells whether a command that a test starts may run or read the project's code. In doubt it may."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Sequence
from typing import Any

from ..system import inside, open, os

_NEVER_PYTHON = {
    "c++", "cc", "clang", "clang++", "date", "df", "echo", "false", "fc-list", "free", "g++", "gcc",
    "getconf", "git", "hostname", "id", "ld", "ldconfig", "lsb_release", "lscpu", "lspci", "nproc", "nvcc",
    "nvidia-smi", "objdump", "sw_vers", "sysctl", "tr", "true", "uname", "which", "whoami",
}  # fmt: skip
#: These run no code either, but would show a mutant if they were given its file.
_FILTERS = {"cat", "cut", "egrep", "grep", "head", "tail", "wc"}
_SYSTEM_FILE = re.compile(r"/(etc|proc|sys)/(?!.*(\.\.|cwd|root))")
_OPENS_FILES = re.compile(r"/proc/|--(rec|der|dir|file)|.*[*?\[{~]")
_GREP_OPENS_FILES = re.compile(r"-\w*[rRdf]")
_SHELLS = {"sh", "bash", "dash"}
_SEPARATORS = {"|", "||", "&&", ";"}
#: Substitutions and further lines can hide a command from `shlex`.
_UNPARSED = re.compile(r"[$`\n]")
_DISCARDED_OUTPUT = re.compile(r"(?<=\s)[12]?>(\s*/dev/null|&[12])(?=[\s;|]|$)")
_PYTHON = re.compile(r"python[\d.]*t?")
_LOCALE = re.compile(r"(LANG|LC_[A-Z]+)=")


def untraced_program(event: str, arguments: tuple[Any, ...], root: str) -> str:
    """The program of this audit event that may run the project's code, or "" if it starts none."""
    try:
        if event == "os.system":
            return _in_shell_line(os.fsdecode(arguments[0]), os.getcwd(), root)
        program, given = arguments[1:3] if event == "os.spawn" else arguments[:2]
        words = [os.fsdecode(word) for word in (program, *given[1:])]
        folder = arguments[2] if event == "subprocess.Popen" else None
        return _in_command(words, os.path.abspath(os.fsdecode(folder or ".")), root)
    except (OSError, TypeError, ValueError):
        return "a program"


def is_missing(event: str, arguments: tuple[Any, ...]) -> bool:
    """Whether `subprocess` is about to look in vain for the program of this audit event."""
    if event != "subprocess.Popen" or "/" in os.fsdecode(arguments[0]):
        return False
    return not shutil.which(os.fsdecode(arguments[0]), path=os.pathsep.join(os.get_exec_path(arguments[3])))


def starts_python(event: str, arguments: tuple[Any, ...]) -> bool:
    """Whether the program of this audit event is a Python interpreter or a Python script."""
    try:
        program = os.fsdecode(arguments[1 if event == "os.spawn" else 0])
        if event == "os.system" or _PYTHON.fullmatch(os.path.basename(program)):
            return event != "os.system"
        with open(shutil.which(program) or program, "rb") as file:
            line = file.readline(500)
    except (OSError, TypeError, ValueError):
        return False
    return line.startswith(b"#!") and b"python" in line.rpartition(b"/")[2]


def _in_command(words: Sequence[str], folder: str, root: str) -> str:
    program, *rest = words
    name = os.path.basename(program)
    if "/" in program and inside(os.path.abspath(os.path.join(folder, program)), root):
        return name  # the project's own script, whatever it is called
    if name in _SHELLS and len(rest) == 2 and rest[0] == "-c":
        return _in_shell_line(rest[1], folder, root)
    if name in _FILTERS:
        return name if any(_may_open_project(name, word, folder) for word in rest) else ""
    return "" if name in _NEVER_PYTHON else name or "a program"


def _may_open_project(program: str, word: str, folder: str) -> bool:
    if _SYSTEM_FILE.match(word):
        return False
    if _OPENS_FILES.match(word) or (program.endswith("grep") and _GREP_OPENS_FILES.match(word)):
        return True
    return os.path.exists(os.path.join(folder, word))


def _in_shell_line(line: str, folder: str, root: str) -> str:
    lexer = shlex.shlex(_DISCARDED_OUTPUT.sub("", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    commands: list[list[str]] = [[]]
    is_understood = not _UNPARSED.search(line.strip())
    for word in lexer:
        if word in _SEPARATORS:
            commands.append([])
        elif word and not word.strip(lexer.punctuation_chars):  # a redirection, subshell or background job
            is_understood = False
        elif commands[-1] or not _LOCALE.match(word):
            commands[-1].append(word)
    programs = (_in_command(words, folder, root) for words in commands if words)
    return next(filter(None, programs), "" if is_understood else "sh")
