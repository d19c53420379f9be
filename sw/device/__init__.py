"""What segments a region: the gateware behind a pipe, or the golden model."""
