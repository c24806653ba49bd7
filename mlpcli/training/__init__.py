"""From a raw table to a trained `Pipeline`."""
