// The cells of a netlist for which Yosys has no model that Verilator can run, in the modes that
// Yosys uses. netlist.py expands NAME<n> to the n one-bit ports of a bus, the highest first.
module INPUT_PAD #(parameter DIR = "") (input B, output O); assign O = B; endmodule
module OUTPUT_PAD #(parameter DIR = "") (input I, T, output B); assign B = I; endmodule

module MULT18X18D(input A<18>, B<18>, C<18>, SIGNEDA, SIGNEDB, SOURCEA, SOURCEB, output P<36>);
  assign {P<36>} = {{18{SIGNEDA & A17}}, A<18>} * {{18{SIGNEDB & B17}}, B<18>};
endmodule

module DP16KD(
  input DIA<18>, ADA<14>, CSA<3>, CEA, OCEA, CLKA, WEA, RSTA,
  input DIB<18>, ADB<14>, CSB<3>, CEB, OCEB, CLKB, WEB, RSTB,
  output DOA<18>, DOB<18>
);
  parameter DATA_WIDTH_A = 18, DATA_WIDTH_B = 18, REGMODE_A = "", REGMODE_B = "", RESETMODE = "",
    ASYNC_RESET_RELEASE = "", CSDECODE_A = "", CSDECODE_B = "", CLKAMUX = "", CLKBMUX = "",
    WRITEMODE_A = "", WRITEMODE_B = "", GSR = "";
  parameter [319:0] INITVAL_<64> = 0;
  wire [64*320-1:0] initial_values = {INITVAL_<64>};
  reg [35:0] rows[512];
  initial for (int row = 0; row < 512; row++)
    rows[row] = {initial_values[40*row+20 +: 18], initial_values[40*row +: 18]};

  // A row is four bytes of 9 bits. Ports narrower than a byte skip each ninth bit.
  function automatic int offset(int width, logic [13:0] address);
    logic [4:0] bits = address[4:0] & -5'(width < 9 ? width : width / 9 * 8);
    return 9 * bits[4:3] + bits[2:0];
  endfunction
  function automatic [35:0] written(int width, logic [13:0] address);
    logic [35:0] bytes = {{9{address[3]}}, {9{address[2]}}, {9{address[1]}}, {9{address[0]}}};
    return (~(~36'd0 << width) & (width > 9 ? bytes : ~36'd0)) << offset(width, address);
  endfunction

  wire [13:0] a = {ADA<14>}, b = {ADB<14>};
  wire [35:0] a_bits = CEA & WEA ? written(DATA_WIDTH_A, a) : 0;
  wire [35:0] b_bits = CEB & WEB ? written(DATA_WIDTH_B, b) : 0;
  wire [35:0] a_word = {DIB<18>, DIA<18>} << offset(DATA_WIDTH_A, a);
  wire [35:0] b_word = 36'({DIB<18>}) << offset(DATA_WIDTH_B, b);
  // The chip does not define a read of bits that are being written, so spoil them here.
  wire [35:0] spoilt = a[13:5] == b[13:5] ? a_bits | b_bits : 0;
  reg [35:0] a_read, b_read;
  always @(posedge CLKA) begin  // both ports of every block here share a clock
    if (CEA) a_read <= RSTA ? 0 : (rows[a[13:5]] ^ (spoilt | a_bits)) >> offset(DATA_WIDTH_A, a);
    if (CEB) b_read <= RSTB ? 0 : (rows[b[13:5]] ^ (spoilt | b_bits)) >> offset(DATA_WIDTH_B, b);
    if (|a_bits) rows[a[13:5]] <= rows[a[13:5]] & ~a_bits | a_word & a_bits;
    if (|b_bits) rows[b[13:5]] <= rows[b[13:5]] & ~b_bits | b_word & b_bits;
  end
  assign {DOB<18>, DOA<18>} = DATA_WIDTH_B == 36 ? b_read : {b_read[17:0], a_read[17:0]};
endmodule
