"""stack_u_net weights for fundus-zoo."""
