"""The runs that `fix` needs: to capture calls, to replay them, and to prove remedies."""
