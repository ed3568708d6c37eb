"""What happens around a model's own steps: scoring, the history, checkpoints, and keeping ranks in step."""
