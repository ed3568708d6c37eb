"""`zoo calibrate`: fitting a grader profile to a few references, with NumPy alone."""
