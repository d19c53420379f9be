"""Top levels for FPGA boards, and the flow that builds and flashes them."""
