"""`zoo agree`: how well a results folder's measures agree with a grader's. No torch."""
