"""The compiled loops that count pairs of items and keep the best."""
