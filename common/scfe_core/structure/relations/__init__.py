"""Relations among a party's columns: equations, inequalities, one-hot groups and existing models."""
