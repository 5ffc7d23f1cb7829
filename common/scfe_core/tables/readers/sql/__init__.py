"""Reads a party's table from a SQL database."""
