"""The large-patch CNN for the optic cup."""
