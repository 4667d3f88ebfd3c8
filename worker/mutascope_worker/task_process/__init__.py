"""The sandboxed process in which a task runs the project's code.

It reads one TaskInput from stdin and writes events to stdout. It holds no secret and knows no server.
"""
