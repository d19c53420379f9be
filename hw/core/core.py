"""The core: pixels in, a mask and counters out."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.cluster import Cluster
from segsnn.hw.convolution.spike_memory import SpikeMemory
from segsnn.hw.convolution.writer import Writer
from segsnn.hw.core.counters import READ_LATENCY, Counters
from segsnn.hw.core.dispatcher import Dispatcher
from segsnn.hw.core.messages import Activity
from segsnn.hw.core.scheduler import Scheduler
from segsnn.hw.first_layer.stem import Stem
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import Queue, always_ready, delayed, register
from segsnn.hw.limits import Limits
from segsnn.hw.program import FINISHED, READOUT_CLUSTER, Region
from segsnn.hw.protocol import Reply, Target
from segsnn.hw.readout.run_length import RunCoder
from segsnn.hw.readout.upsampler import Upsampler


def pass_along(m: Module, value: Any, inputs: list[Any]) -> None:
    """Drive each input a cycle after the one before, for a signal that crosses the whole chip."""
    for each in inputs:
        value = delayed(m, value)
        m.d.comb += each.eq(value)


class Core(Block):
    """Runs the loaded program on one region for each `start`.

    load      fills the tables, between regions
    start     a pulse; the pixels are taken once every task is cleared, one a cycle
    pixels    the region's words
    replies   the mask's runs; the cycles from the first pixel word taken to the last run sent;
              and two words for each task, its spikes x taps and its own spikes
    activity  what each engine does
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            load=In(Load),
            start=In(1),
            pixels=In(stream.Signature(32)),
            replies=Out(stream.Signature(Reply)),
            activity=Out(Activity),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        limits = self.limits
        m.submodules.scheduler = scheduler = Scheduler(limits)
        m.submodules.dispatcher = dispatcher = Dispatcher(limits)
        m.submodules.stem = stem = Stem(limits)
        m.submodules.spike_memory = spike_memory = SpikeMemory(limits)
        m.submodules.writer = writer = Writer(limits)
        m.submodules.upsampler = upsampler = Upsampler(limits)
        m.submodules.coder = coder = RunCoder()
        m.submodules.counters = counters = Counters(limits)
        clusters = [Cluster(limits, index) for index in range(limits.clusters)]
        for index, cluster in enumerate(clusters):
            m.submodules[f"cluster_{index}"] = cluster

        # The way of the data.
        wiring.connect(m, wiring.flipped(self.pixels), stem.pixels)
        for index, source in enumerate([*clusters, stem]):
            wiring.connect(m, source.records, writer.records[index])
            m.d.comb += source.room.eq(writer.room[index])
        wiring.connect(m, writer.write, spike_memory.write)
        readers = [port for cluster in clusters for port in cluster.reads]
        for reader, port in zip(readers, spike_memory.reads, strict=True):
            wiring.connect(m, reader, port)
        wiring.connect(m, clusters[READOUT_CLUSTER].scores, upsampler.scores)
        wiring.connect(m, upsampler.spans, coder.spans)

        # The way of a job, and of its ticket back.
        wiring.connect(m, scheduler.choice, dispatcher.choice)
        units = [*(job for cluster in clusters for job in cluster.jobs), stem.job, upsampler.job]
        for unit, offered in zip(units, dispatcher.unit, strict=True):
            m.d.comb += [unit.payload.eq(dispatcher.job), unit.valid.eq(offered)]
        wiring.connect(m, writer.completions, counters.completions)
        from_writer = writer.completions.valid
        m.d.comb += [
            scheduler.issued.payload.eq(dispatcher.job.ticket),
            scheduler.issued.valid.eq(dispatcher.unit.any()),
            upsampler.tickets.ready.eq(~from_writer),
            self.activity.engines.eq(Cat(cluster.activity for cluster in clusters)),
        ]
        m.d.sync += [
            scheduler.idle.eq(Cat(unit.ready for unit in units)),
            scheduler.completed.payload.eq(
                Mux(from_writer, writer.completions.payload.ticket, upsampler.tickets.payload)
            ),
            scheduler.completed.valid.eq(from_writer | upsampler.tickets.valid),
        ]

        # Tables and control go from block to block, in the order in which these lie on the chip.
        load = delayed(m, self.load)
        loaded = (clusters[0], scheduler, dispatcher, *clusters[1:], stem)
        pass_along(m, load, [block.load for block in loaded])
        region = gather(m, load, Region, 1, [Target.REGION]).value
        m.d.comb += [upsampler.region.eq(delayed(m, region)), stem.region.eq(delayed(m, region, 3))]
        running, clears = self._control(m, region, scheduler.completed, coder.runs, counters)
        pass_along(m, running, [block.running for block in (upsampler, *clusters, scheduler, stem)])
        pass_along(m, clears.payload, [counters.clears.payload, scheduler.clears.payload])
        pass_along(m, clears.valid, [counters.clears.valid, scheduler.clears.valid])
        return m

    def _control(
        self,
        m: Module,
        region: Any,
        completed: stream.Interface,
        runs: stream.Interface,
        counters: Counters,
    ) -> tuple[Any, stream.Interface]:
        """Clear the tasks, run them, and report."""
        replies = Queue(m, Reply, 16)
        replies.drain_to(self.replies)
        room = replies.admits(latency=1, extra=1)  # a task's spikes follow its operations
        reply, sends = Signal(Reply), Signal()
        replies.push(delayed(m, reply), delayed(m, sends))

        cycles, counting = register(32), self.activity.running
        with m.If(counting):
            m.d.sync += cycles.eq(cycles + 1)
        with m.If(self.pixels.valid & self.pixels.ready):
            m.d.sync += counting.eq(1)
        task_bits = self.limits.task_bits
        unfinished = register(task_bits + 1)  # less one, so that the top bit says none
        with m.If(delayed(m, completed.valid & (completed.payload.progress == FINISHED))):
            m.d.sync += unfinished.eq(unfinished - 1)

        running, task, clears = Signal(), register(task_bits), always_ready(task_bits).create()
        last_task = task == region.last_task
        m.d.comb += counters.task.eq(task)
        m.d.sync += [clears.payload.eq(task), clears.valid.eq(0)]
        with m.FSM():
            with m.State("IDLE"):
                m.d.sync += [task.eq(0), cycles.eq(0), counting.eq(0)]
                with m.If(self.start):
                    m.next = "CLEAR"
            with m.State("CLEAR"):
                m.d.sync += [clears.valid.eq(1), task.eq(task + 1), unfinished.eq(region.last_task)]
                with m.If(task.all()):
                    m.d.sync += running.eq(1)
                    m.next = "MASK"
            with m.State("MASK"):
                m.d.comb += [runs.ready.eq(room), reply.word.eq(runs.payload.word)]
                m.d.comb += sends.eq(runs.valid & room)
                with m.If(sends & runs.payload.last):
                    m.d.sync += counting.eq(0)
                    m.next = "CYCLES"
            with m.State("CYCLES"):
                m.d.comb += reply.word.eq(cycles)
                # A stride may have left a last row that the mask did not need.
                with m.If(room & unfinished[-1]):
                    m.d.comb += sends.eq(1)
                    m.next = "READ_0"
            for wait in range(READ_LATENCY):
                with m.State(f"READ_{wait}"):
                    m.next = f"READ_{wait + 1}"
            with m.State(f"READ_{READ_LATENCY}"):
                m.d.comb += [reply.word.eq(counters.counts.operations), sends.eq(room)]
                with m.If(room):
                    m.next = "SPIKES"
            with m.State("SPIKES"):
                m.d.comb += [reply.word.eq(counters.counts.spikes), reply.last.eq(last_task)]
                m.d.comb += sends.eq(1)
                m.d.sync += task.eq(task + 1)
                m.next = "READ_0"
                with m.If(last_task):
                    m.d.sync += running.eq(0)
                    m.next = "IDLE"
        return running, clears
