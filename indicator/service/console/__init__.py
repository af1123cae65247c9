"""A read-only view of what the shop will show."""
