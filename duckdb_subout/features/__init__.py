"""Arrow columns to a matrix and back; parsing text, scaling and sampling."""
