"""The rows of class scores that the upsampler reads."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import BLOCK_RAM_LATENCY, Ram, always_ready, count_round, delayed, register
from segsnn.hw.limits import SCORE_BITS, Limits
from segsnn.hw.program import COLUMN_BITS, Region
from segsnn.hw.protocol import ClassId

STORED_ROWS = 4  # at most; two if the rows are long
CORNER_LATENCY = 1 + BLOCK_RAM_LATENCY
WINNER_LATENCY = BLOCK_RAM_LATENCY

StoredRow = range(STORED_ROWS)  # a row's number, modulo STORED_ROWS


def scores_layout(limits: Limits) -> data.ArrayLayout:
    """A classifier's may pass SCORE_BITS, and saturate in the store."""
    return data.ArrayLayout(
        signed(limits.voltage_bits if limits.spike_input else SCORE_BITS), limits.lanes
    )


def offsets_layout(limits: Limits) -> data.ArrayLayout:
    """A word in the banks of the even columns, and one in those of the odd."""
    return data.ArrayLayout(range(limits.score_words), 2)


def _saturated(score: Any) -> Any:
    top, sign = score[SCORE_BITS - 1 :], score[-1]
    extreme = Cat((~sign).replicate(SCORE_BITS - 1), sign)
    return Mux(top.all() | ~top.any(), score[:SCORE_BITS], extreme).as_signed()


class Cell(data.Struct):
    column: COLUMN_BITS
    row: StoredRow


class Winner(data.Struct):
    class_id: ClassId
    same_as_left: 1


class ScoreStore(Block):
    """Four banks, by the parity of row and column, so that four corners are read at once.

    A column's classes lie from offset `column // 2 * classes` on.

    region, running   the store starts again at the first cell while `running` is low
    scores            a cell's, in raster order, at least a cycle for each class apart
    top_row, offsets  what to read: `offsets[column parity]` in `top_row` and the row below
    corners           those scores, `[row parity][column parity]`, CORNER_LATENCY cycles later
    cell, winner      a cell, and WINNER_LATENCY cycles later its best class
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            region=In(Region),
            running=In(1),
            scores=In(always_ready(scores_layout(limits))),
            top_row=In(StoredRow),
            offsets=In(offsets_layout(limits)),
            corners=Out(data.ArrayLayout(data.ArrayLayout(signed(SCORE_BITS), 2), 2)),
            cell=In(Cell),
            winner=Out(Winner),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # A cell's scores are shifted out, one a cycle.
        waiting, next_class = register(scores_layout(self.limits)), register(ClassId)
        shifting, shifts_last = Signal(), next_class == self.region.last_class
        m.d.sync += [
            waiting.eq(waiting.as_value()[len(waiting[0]) :]),
            next_class.eq(next_class + 1),
        ]
        with m.If(shifts_last):
            m.d.sync += shifting.eq(0)
        with m.If(self.scores.valid):
            m.d.sync += [waiting.eq(self.scores.payload), next_class.eq(0), shifting.eq(1)]

        score, class_id = delayed(m, _saturated(waiting[0])), delayed(m, next_class)
        valid, first = delayed(m, shifting), delayed(m, next_class == 0)
        last = delayed(m, shifting & shifts_last)
        cell, base = register(Cell), register(range(self.limits.score_words))
        with m.If(last):
            count_round(m, cell.column, self.region.last_score_column)
            with m.If(cell.column == self.region.last_score_column):
                m.d.sync += [cell.row.eq(cell.row + 1), base.eq(0)]
            with m.Elif(cell.column[0]):
                m.d.sync += base.eq(base + self.region.classes)
        with m.If(~self.running):
            m.d.sync += [cell.eq(0), base.eq(0)]
        self._banks(m, cell, base + class_id, score, valid)

        best, best_id, left_id = register(signed(SCORE_BITS)), register(ClassId), register(ClassId)
        with m.If(first | (score > best)):
            m.d.sync += [best.eq(score), best_id.eq(class_id)]
        decided = delayed(m, last)
        with m.If(decided):
            m.d.sync += left_id.eq(best_id)
        winners = Ram(m, Winner, 2 ** Cell.as_shape().size, block="winners")
        winners.write(
            delayed(m, cell, 2), delayed(m, Cat(best_id, best_id == left_id)), delayed(m, decided)
        )
        m.d.comb += self.winner.eq(winners.read(self.cell))
        return m

    def _banks(self, m: Module, cell: Any, offset: Any, score: Any, valid: Any) -> None:
        words = self.limits.score_words

        def address(offset: Any, row: Any) -> Any:
            upper = row[1] & self.region.four_score_rows
            return delayed(m, offset | (upper * (words // 2)))

        write_address, written = address(offset, cell.row), delayed(m, score)
        for row in range(2):
            for column in range(2):
                ram = Ram(m, signed(SCORE_BITS), words, block=f"scores_{row}{column}")
                mine = (cell.row[0] == row) & (cell.column[0] == column)
                ram.write(write_address, written, delayed(m, valid & mine))
                read_row = self.top_row if row else self.top_row + 1
                m.d.comb += self.corners[row][column].eq(
                    ram.read(address(self.offsets[column], read_row))
                )
