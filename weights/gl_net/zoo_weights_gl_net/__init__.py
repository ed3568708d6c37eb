"""gl_net weights for fundus-zoo."""
