"""The paper's model, search, default parameters and ranking, on NumPy arrays."""
