"""The one way into the spike memory."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.cluster import ROOM_TO_RECORD
from segsnn.hw.convolution.spike_memory import write_layout
from segsnn.hw.core.messages import completion_layout, record_layout
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.parts import Queue, adder_tree, always_ready, delayed, lookup, tree_latency
from segsnn.hw.limits import Limits


class Writer(Block):
    """Merges the records of the clusters and the first layer, and counts each job's spikes.

    records      from each cluster, then from the first layer; the earlier go first
    room         for each of them: it may still send for ROOM_TO_RECORD cycles after this falls
    write        a record's spikes, three cycles after it at the soonest
    completions  a job's ticket and counts. A ticket queues behind its job's words, so whoever
                 sees the completion can read them.
    """

    def __init__(self, limits: Limits) -> None:
        sources = limits.clusters + 1
        super().__init__(
            limits,
            records=In(always_ready(record_layout(limits))).array(sources),
            room=Out(1).array(sources),
            write=Out(always_ready(write_layout(limits))),
            completions=Out(always_ready(completion_layout(limits))),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        layout = record_layout(self.limits)
        queues = [Queue(m, layout, 32) for _ in self.records]
        for index, queue in enumerate(queues):
            queue.push(self.records[index].payload, self.records[index].valid)
            m.d.sync += self.room[index].eq(queue.admits(latency=1 + ROOM_TO_RECORD))
            m.d.comb += queue.pop.eq(~Cat(earlier.valid for earlier in queues[:index]).any())
        leaving = [queue.valid & queue.pop for queue in queues]
        heads = (Mux(leaves, queue.head, 0) for leaves, queue in zip(leaving, queues, strict=True))

        record, source = layout(delayed(m, reduce(or_, heads))), delayed(m, Cat(leaving))
        m.d.comb += [
            self.write.payload.word.eq(record.word),
            self.write.payload.address.eq(record.destination.address),
            self.write.valid.eq(source.any() & ~record.done),
        ]
        self._count(m, record, source)
        return m

    def _count(self, m: Module, record: Any, source: Any) -> None:
        """Keep a total for each unit's job. `source` has a bit for the one that sent `record`."""
        ones = [n.bit_count() for n in range(16)]
        nibbles = [record.word.word_select(i, 4) for i in range(self.limits.lanes // 4)]
        spikes = adder_tree(m, [delayed(m, lookup(ones, nibble)) for nibble in nibbles])
        latency = 1 + tree_latency(len(nibbles))
        counted, counted_source = delayed(m, record, latency), delayed(m, source, latency)

        *from_clusters, from_stem = counted_source
        engines = range(self.limits.engines_per_cluster)
        senders = [sent & (counted.engine == e) for sent in from_clusters for e in engines]
        totals = []
        for sends in (*senders, from_stem):
            total = Signal.like(self.completions.payload.spikes)
            with m.If(sends):
                m.d.sync += total.eq(Mux(counted.done, 0, total + spikes))
            totals.append(Mux(sends, total, 0))
        m.d.sync += [
            self.completions.payload.ticket.eq(counted.destination.ticket),
            self.completions.payload.operations.eq(counted.word),
            self.completions.payload.spikes.eq(reduce(or_, totals)),
            self.completions.valid.eq(counted_source.any() & counted.done),
        ]
