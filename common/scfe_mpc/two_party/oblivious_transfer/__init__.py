"""Oblivious transfer, and the products and carries that are built on it."""
