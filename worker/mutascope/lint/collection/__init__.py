"""Takes a parsed test file, and finds the tests that pytest would collect, with their marks and helpers."""
