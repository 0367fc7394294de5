"""One module per command. The docstring of each `run_` function is the command's --help text."""
