"""How well masks agree with their references: for one image, and over many. See docs/metrics.md. No torch."""
