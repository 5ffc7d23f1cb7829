"""The goal and the decision, which Alice enters and both parties check."""
