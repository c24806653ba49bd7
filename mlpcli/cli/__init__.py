"""The commands and their views. Nothing else prints, and a command imports its workflow only when it runs."""
