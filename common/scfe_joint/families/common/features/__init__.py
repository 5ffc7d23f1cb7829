"""The features that a party makes of its own columns, alone."""
