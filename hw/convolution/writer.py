"""The one way into the pool."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.spike_memory import PoolWrite
from segsnn.hw.core.messages import Completion, Record
from segsnn.hw.lib.parts import Queue, adder_tree, delayed, flow, lookup
from segsnn.hw.limits import CLUSTERS, ENGINES_PER_CLUSTER, LANES

SOURCES = CLUSTERS + 1
RECORDS_IN_FLIGHT = 20  # the most that a source may send after its `room` falls


class Writer(wiring.Component):
    """Merges the records of the clusters and the first layer, and counts each job's spikes.

    A job's ticket queues behind its words, so whoever sees the completion can read them.
    """

    records: In(flow(Record)).array(SOURCES)
    room: Out(1).array(SOURCES)
    write: Out(flow(PoolWrite))
    completions: Out(flow(Completion))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        queues = [Queue(m, Record, 32) for _ in range(SOURCES)]
        chosen: Any = 0
        for i, queue in enumerate(queues):
            queue.push(self.records[i].payload, self.records[i].valid)
            m.d.sync += self.room[i].eq(queue.has_room(RECORDS_IN_FLIGHT))
            m.d.comb += queue.pop.eq(~Cat(earlier.valid for earlier in queues[:i]).any())
            chosen |= Mux(queue.valid & queue.pop, queue.head, 0)
        record: Any = Record(delayed(m, chosen))
        source = delayed(m, Cat(queue.valid & queue.pop for queue in queues))
        m.d.comb += [
            self.write.payload.word.eq(record.word),
            self.write.payload.address.eq(record.destination.address),
            self.write.valid.eq(source.any() & ~record.done),
        ]

        ones = [n.bit_count() for n in range(16)]
        nibbles = [lookup(ones, record.word.word_select(i, 4)) for i in range(LANES // 4)]
        spikes = adder_tree(m, [delayed(m, count) for count in nibbles])
        record, source = delayed(m, record, 4), delayed(m, source, 4)
        finished: Any = 0
        for i in range(SOURCES):
            for engine in range(ENGINES_PER_CLUSTER):
                total = Signal.like(self.completions.payload.spikes)
                mine = source[i] & (record.engine == engine)
                with m.If(mine):
                    m.d.sync += total.eq(Mux(record.done, 0, total + spikes))
                finished |= Mux(mine, total, 0)
        m.d.sync += [
            self.completions.payload.ticket.eq(record.destination.ticket),
            self.completions.payload.operations.eq(record.word),
            self.completions.payload.spikes.eq(finished),
            self.completions.valid.eq(source.any() & record.done),
        ]
        return m
