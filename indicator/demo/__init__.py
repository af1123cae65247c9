"""A tour of the product on a synthetic shop."""
