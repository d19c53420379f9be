"""Gateware in Amaranth: the core, the gate and the protocol that a host speaks to them."""
