"""Learn the ranker from earlier cuts of the log."""
