"""Ridge regression on secret shares, for the linear models and their generator."""
