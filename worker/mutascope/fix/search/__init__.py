"""Searches for inputs that tell a survivor from the original code.

`loop` takes the captured calls, makes them small (`shrink`), varies them (`variations`) and has the engine
replay them. Out come `trials`, from which `set_cover` chooses the few that become tests.
"""
