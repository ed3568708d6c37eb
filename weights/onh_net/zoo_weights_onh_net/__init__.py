"""onh_net weights for fundus-zoo."""
