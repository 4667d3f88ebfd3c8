"""Static analysis for the ML operators. It takes a site in a libcst tree and answers questions about it.

`nodes` and `words` read syntax and names, `kinds` guesses which values are arrays, `calls` normalises calls,
and `flow` follows gradients and shared tensors.
"""
