"""The `mutascope` command.

Arguments come in; terminal output, files and an exit code go out. `main` finds the subcommand in `commands/`,
which calls the engine or another package to do the work. `output/` prints, and `client/` uploads reports.
"""
