"""The command line. Each command calls the Python function of the same name."""
