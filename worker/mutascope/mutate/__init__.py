"""Turns source files into mutants, without running any code.

`targets` chooses the files. `generate` parses one with libcst, applies the `operators`, and returns each
mutant with its id (`identity`), the lines that it affects (`placement`) and any ignore rule (`ignore`).
"""
