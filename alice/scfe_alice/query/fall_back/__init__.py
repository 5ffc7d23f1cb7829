"""Answers from Alice's own model, for when Bob does not answer."""
