"""Events, histories and item properties, as plain values and arrays."""
