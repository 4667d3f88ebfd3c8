"""Searches for inputs that tell a survivor from the original code.

`loop` takes the captured calls, decides how to drive them (`drivers`), makes them small (`shrink`), varies
them (`parents`, `variations`) and has the engine replay them. `refinements` rewrites those that kill.
Out come `trials`, from which `set_cover` chooses the few that become tests.
"""
