"""Every workflow, once. Each returns a result object, which the commands, Python and the server only render."""
