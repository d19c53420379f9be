"""Replies as halves of words, which `packets.py` defines."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.link.packets import END, LONG, PIECE_BITS, PIECES
from segsnn.hw.protocol import Reply


class Packer(wiring.Component):
    """Makes a half a cycle. The lower half of a word waits here for the upper."""

    replies: In(stream.Signature(Reply))
    words: Out(stream.Signature(32))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = self.replies.payload.word
        piece, ending = Signal(range(PIECES)), Signal()
        lower, upper_is_due = Signal(16, reset_less=True), Signal()

        short = ~word[LONG.bit_length() - 1 :].any()
        half = Mux(ending, END, Mux(short, word, LONG | word.word_select(piece, PIECE_BITS)))[:16]
        offered, finishes = ending | self.replies.valid, short | (piece == PIECES - 1)
        m.d.comb += [
            self.words.payload.eq(Cat(lower, half)),
            self.words.valid.eq(offered & upper_is_due),
            self.replies.ready.eq(self.words.ready & ~ending & finishes),
        ]
        with m.If(offered & self.words.ready):
            m.d.sync += [lower.eq(half), upper_is_due.eq(~upper_is_due)]
            with m.If(ending):
                m.d.sync += ending.eq(~upper_is_due)
            with m.Elif(finishes):
                m.d.sync += [piece.eq(0), ending.eq(self.replies.payload.last)]
            with m.Else():
                m.d.sync += piece.eq(piece + 1)
        return m
