"""mlp beside the best scripts for the same jobs. docs/speed.md has the method and the figures."""
