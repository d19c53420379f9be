"""The reference in PyTorch: what the gateware must compute, bit for bit."""
