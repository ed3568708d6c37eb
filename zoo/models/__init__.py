"""The networks and their ways of training."""
