"""Shapley values, on shares."""
