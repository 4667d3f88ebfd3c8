"""The server's commands: `serve`, and those that work on its database with or without a running server.

They import late, since `mutascope --help` loads them also where the `server` extra is missing.
"""
