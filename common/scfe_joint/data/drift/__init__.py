"""How a party's own columns have moved since training."""
