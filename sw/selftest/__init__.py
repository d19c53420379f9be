"""Holds a device to the golden model, with generated input and networks made for its core."""
