"""The lint rules that judge a test as a whole. A collected test comes in, and its flaws go out."""
