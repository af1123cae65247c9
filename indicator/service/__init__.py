"""The client behind HTTP: `indicator serve`."""
