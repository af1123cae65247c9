"""Arrays, compiled loops, argument checks and safe writing."""
