"""Reading and writing files. Nothing here knows about eyes. No torch."""
