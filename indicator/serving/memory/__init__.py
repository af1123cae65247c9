"""An index in this process."""
