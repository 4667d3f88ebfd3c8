"""From captured calls and findings to tests and patches. Nothing here starts a process."""
