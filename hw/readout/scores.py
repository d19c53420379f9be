"""The rows of class scores that the upsampler reads."""

from typing import Any

from amaranth import Cat, Module, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.lib.parts import Ram, count_round, delayed, flow, state
from segsnn.hw.limits import LANES, SCORE_BITS
from segsnn.hw.program import COLUMN_BITS, Region

Scores = data.ArrayLayout(signed(SCORE_BITS), LANES)
OFFSET_BITS = 11
CORNER_LATENCY = 3
WINNER_LATENCY = 2


class Cell(data.Struct):
    column: COLUMN_BITS
    row: 2  # modulo 4


class Winner(data.Struct):
    class_id: 5
    same_as_left: 1


class ScoreStore(wiring.Component):
    """Four banks, by the parity of row and column, so that four corners are read at once.

    `scores` come in raster order, at least a cycle for each class apart. A column's classes lie
    from offset `column // 2 * classes` on. `corners[row parity][column parity]` are those at
    `offsets[column parity]` in `top_row` and the row below, CORNER_LATENCY cycles later.
    `winner` is the best class of `cell`, WINNER_LATENCY cycles later.
    """

    region: In(Region)
    running: In(1)
    scores: In(flow(Scores))
    top_row: In(2)
    offsets: In(data.ArrayLayout(OFFSET_BITS, 2))
    corners: Out(data.ArrayLayout(data.ArrayLayout(signed(SCORE_BITS), 2), 2))
    cell: In(Cell)
    winner: Out(Winner)

    def __init__(self, *, words: int) -> None:
        self._words = words
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        waiting, class_id, active = state(Scores), state(5), Signal()
        last = class_id == self.region.last_class
        m.d.sync += [waiting.eq(waiting.as_value()[SCORE_BITS:]), class_id.eq(class_id + 1)]
        with m.If(last):
            m.d.sync += active.eq(0)
        with m.If(self.scores.valid):
            m.d.sync += [waiting.eq(self.scores.payload), class_id.eq(0), active.eq(1)]
        score, first = delayed(m, waiting[0]), delayed(m, class_id == 0)
        class_id, valid, last = delayed(m, class_id), delayed(m, active), delayed(m, active & last)

        cell, base = state(Cell), state(OFFSET_BITS)
        with m.If(last):
            count_round(m, cell.column, self.region.last_score_column)
            with m.If(cell.column == self.region.last_score_column):
                m.d.sync += [cell.row.eq(cell.row + 1), base.eq(0)]
            with m.Elif(cell.column[0]):
                m.d.sync += base.eq(base + self.region.classes)
        with m.If(~self.running):
            m.d.sync += [cell.eq(0), base.eq(0)]

        def address(offset: Any, row: Any) -> Any:
            upper = row[1] & self.region.four_score_rows
            return delayed(m, offset | (upper * (self._words // 2)))

        write_address, written = address(base + class_id, cell.row), delayed(m, score)
        for row in range(2):
            for column in range(2):
                ram = Ram(m, signed(SCORE_BITS), self._words, block=f"scores_{row}{column}")
                mine = (cell.row[0] == row) & (cell.column[0] == column)
                ram.write(write_address, written, delayed(m, valid & mine))
                read_row = self.top_row if row else self.top_row + 1
                m.d.comb += self.corners[row][column].eq(
                    ram.read(address(self.offsets[column], read_row))
                )

        best, best_id, left_id = state(signed(SCORE_BITS)), state(5), state(5)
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
