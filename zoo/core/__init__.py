"""The few ideas that every other package shares. No torch."""
