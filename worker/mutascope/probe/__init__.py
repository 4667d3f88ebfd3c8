"""Runs pytest inside the tested project's interpreter. Jobs come in and events go out; see `protocol`.

It is copied there with `golden` and `optim` under another name, so it imports its own modules relatively,
needs only the standard library and pytest, and works on Python 3.9 to 3.14 with pytest 7 to 9.
"""
