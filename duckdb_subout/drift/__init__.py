"""Whether a load is like the rows that a model was fitted to."""
