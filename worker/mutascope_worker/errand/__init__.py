"""The process in which a task touches the project's code. It has no secret, and knows no server."""
