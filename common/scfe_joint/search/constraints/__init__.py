"""Which columns may change, and to which values."""
