"""Failures that reach the user as one message and an exit code."""


class MutascopeError(Exception):
    exit_code = 2


class BadInput(MutascopeError):
    """A flag, setting or file is wrong."""


class TooLarge(BadInput):
    """An input is past a stated limit."""


class CannotJudge(MutascopeError):
    """The project's tests cannot judge any mutant, for example because none of them passes."""

    exit_code = 3
