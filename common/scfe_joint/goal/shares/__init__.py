"""Checks of a goal, on shares."""
