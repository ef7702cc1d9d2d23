"""How unusual each row is, and how known cases move it."""
