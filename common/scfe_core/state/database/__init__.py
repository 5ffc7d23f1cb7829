"""Transactions and locks on the records database."""
