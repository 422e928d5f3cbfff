"""The subcommands of run.py. Each has `add_options` and `run`, and one that measures has `needs` too."""
