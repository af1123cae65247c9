"""Whole jobs: train, batch, export and back up."""
