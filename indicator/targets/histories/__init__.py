"""What users did: snapshots, and the recorded events laid over them."""
