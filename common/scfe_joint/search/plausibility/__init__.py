"""What a party's rows show about plausible values."""
