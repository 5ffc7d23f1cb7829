"""BFV encryption, and the products that are built on it."""
