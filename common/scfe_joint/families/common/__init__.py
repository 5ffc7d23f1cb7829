"""What several model families use."""
