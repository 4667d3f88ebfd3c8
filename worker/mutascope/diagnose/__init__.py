"""Why mutants survive, and what is wrong with tests. Nothing here runs or imports the project."""
