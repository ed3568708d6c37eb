"""patch_cnn weights for fundus-zoo."""
