"""One module for each subcommand. `mutascope.cli.main` lists them and imports each only when it is needed."""
