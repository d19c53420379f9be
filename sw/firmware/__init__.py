"""A compiled model as a file, for firmware that drives the gateware with no Python."""
