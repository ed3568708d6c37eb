"""unet_baseline weights for fundus-zoo."""
