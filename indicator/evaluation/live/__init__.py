"""Live experiments: compare query settings on real customers."""
