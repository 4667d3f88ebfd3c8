"""The lint rules that judge a test as a whole."""
