"""The columns, targets and splits that training uses."""
