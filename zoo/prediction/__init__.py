"""From one photograph to its masks, measures and quality flags. No torch."""
