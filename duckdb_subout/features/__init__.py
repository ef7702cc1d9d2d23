"""Arrow columns to a matrix, and results back to the user's names and units."""
