"""The network that finds the disc for the other models."""
