"""`python -m mutascope`."""

from mutascope.cli.main import main

main()
