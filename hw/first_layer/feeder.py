"""The way in for spikes, which need no first layer."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.spike_memory import advance
from segsnn.hw.core.messages import address_layout, job_layout, record_layout
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import Queue, always_ready, count_round, delayed, register
from segsnn.hw.limits import Limits


class Feeder(Block):
    """Copies the host's words into the input's ring, a row for each job and a word a cycle.

    running  low between regions; words beyond a region's are dropped until then
    words    a row is as the ring holds it, by sweep, column and slot, with its spare column
    job      taken once the last is done
    room     for records
    records  a word, two cycles after `room` allowed it, and then the job's ticket
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            running=In(1),
            words=In(stream.Signature(32)),
            job=In(stream.Signature(job_layout(limits))),
            room=In(1),
            records=Out(always_ready(record_layout(limits))),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        words = Queue(m, self.limits.lanes, 16)
        words.push(self.words.payload, self.words.valid & self.words.ready)
        m.d.sync += self.words.ready.eq(self.running & words.admits(latency=1))

        job, address = register(job_layout(self.limits)), register(address_layout(self.limits))
        geometry, options = job.geometry, job.options
        slot, column, sweep = (
            register(last.shape())
            for last in (geometry.last_slot, geometry.columns, options.last_sweep)
        )
        last_sweep = delayed(m, sweep == options.last_sweep)  # a sweep has two words or more
        room, all_in, copies, done = delayed(m, self.room), Signal(), Signal(), Signal()
        m.d.comb += words.pop.eq(all_in | ~self.running)
        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.job.ready.eq(1)
                m.d.sync += [job.eq(self.job.payload), Cat(slot, column, sweep).eq(0)]
                with m.If(self.job.valid):
                    m.next = "START"
            with m.State("START"):
                m.d.sync += [address.line.eq(job.out_line), address.bank.eq(0)]
                m.next = "COPY"
            with m.State("COPY"):
                m.d.comb += [words.pop.eq(room), copies.eq(room & words.valid)]
                with m.If(copies):
                    advance(m, self.limits, address, geometry)
                    count_round(m, slot, geometry.last_slot)
                    with m.If(slot == geometry.last_slot):
                        count_round(m, column, geometry.columns)
                        with m.If(column == geometry.columns):
                            m.d.sync += sweep.eq(sweep + 1)
                            with m.If(last_sweep):
                                m.next = "DONE"
            with m.State("DONE"), m.If(room):
                m.d.comb += done.eq(1)
                m.d.sync += all_in.eq(job.ticket.last_row)
                m.next = "IDLE"
        with m.If(~self.running):
            m.d.sync += all_in.eq(0)

        record = register(record_layout(self.limits))
        m.d.sync += [
            record.word.eq(Mux(done, 0, words.head)),
            record.destination.eq(Mux(done, job.ticket, address)),
            record.done.eq(done),
            self.records.valid.eq(copies | done),
        ]
        m.d.comb += self.records.payload.eq(record)
        return m
