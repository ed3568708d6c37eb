"""Reading the masks, vote maps and polygons that people have, and checking what comes of it. No torch."""
