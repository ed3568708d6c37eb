"""A run folder and the records in it. No torch."""
