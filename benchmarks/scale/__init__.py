"""The measurements on large repositories and large suites."""
