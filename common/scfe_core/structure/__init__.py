"""What constrains a party's values: relations among columns, grids and codes, configured or detected."""
