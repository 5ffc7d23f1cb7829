"""Shapley values of the two-party model, for the command `attribute`."""
