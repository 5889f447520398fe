"""`evaluate_leaves`: each leaf's size, rate and drift on new rows."""
