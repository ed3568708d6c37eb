"""From data sets to batches: sources, the split, the cache and the DataModule."""
