"""`init`, `trust` and `check`, written once for all five roles. A `RoleSetup` holds what differs."""
