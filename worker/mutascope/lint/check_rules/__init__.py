"""The lint rules that judge single checks within one function."""
