"""The lint rules that judge single checks. The checks of one function come in, and their flaws go out."""
