"""`fit`, `test` and `study`, on Lightning. Each takes typed settings and returns its results."""
