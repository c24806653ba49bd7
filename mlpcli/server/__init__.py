"""The HTTP server of `mlp serve`."""
