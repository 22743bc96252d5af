"""One module for each subcommand of `opwright`."""
