"""The client behind HTTP, with metrics and a console."""
