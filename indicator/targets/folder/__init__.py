"""A folder as a target."""
