"""The checks themselves, in a module or folder for each kind of target."""
