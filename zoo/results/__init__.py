"""Many photographs into a results folder, as `zoo predict` does. No torch."""
