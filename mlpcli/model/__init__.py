"""`Pipeline`, which is an encoder, an ensemble of networks and a head, and inference with it."""
