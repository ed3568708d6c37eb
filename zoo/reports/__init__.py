"""What people read about scores: console tables, `zoo compare` and the W&B workspace. No torch."""
