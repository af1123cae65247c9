"""Files and tables -> events and items."""
