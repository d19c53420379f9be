"""Simulation of the gateware under Verilator, from Python and from cocotb."""
