// What the ECP5's I/O and clock cells do to ideal signals. emulator.py wraps a board in `top`.
module IB(input I, output O); assign O = I; endmodule
module OBZ(input I, T, output O); assign O = I; endmodule
module DELAYG #(parameter DEL_MODE = "", DEL_VALUE = 0) (input A, output Z);
  assign Z = A;
endmodule

module FD1S3BX(input D, PD, CK, output reg Q = 1);
  always @(posedge CK, posedge PD) Q <= PD ? 1 : D;
endmodule

module IDDRX1F(input D, SCLK, output reg Q0, Q1);
  reg rising, falling;
  always @(negedge SCLK) falling <= D;
  always @(posedge SCLK) {rising, Q0, Q1} <= {D, rising, falling};
endmodule

module ODDRX1F(input D0, D1, SCLK, output Q);
  reg high, low;
  always @(posedge SCLK) {high, low} <= {D0, D1};
  assign Q = SCLK ? high : low;
endmodule

// The harness makes the two clocks.
module EHXPLLL #(
  parameter CLKI_DIV = 1, CLKFB_DIV = 1, CLKOP_DIV = 1, CLKOS_DIV = 1, CLKOP_CPHASE = 0,
  CLKOS_CPHASE = 0, CLKOP_ENABLE = "", CLKOS_ENABLE = "", FEEDBK_PATH = ""
) (input CLKI, CLKFB, RST, STDBY, output CLKOP, CLKOS, LOCK);
  assign {CLKOP, CLKOS, LOCK} = {top.link_clock, top.core_clock, top.locked};
endmodule
