"""`zoo review`: checking and correcting a results folder, in a browser or in another program. No torch."""
