"""The server's commands: `serve`, and those that work on its database with or without a running server.

They import lazily, since `mutascope --help` loads them even without the `server` extra.
"""
