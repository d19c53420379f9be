"""The core: pixels in, a mask and counters out."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.cluster import Cluster
from segsnn.hw.convolution.spike_memory import Pool
from segsnn.hw.convolution.writer import Writer
from segsnn.hw.core.counters import READ_LATENCY, Counters
from segsnn.hw.core.dispatcher import Dispatcher
from segsnn.hw.core.messages import Activity, Ticket
from segsnn.hw.core.scheduler import Scheduler
from segsnn.hw.first_layer.stem import Stem
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import Queue, delayed, flow, state
from segsnn.hw.limits import CLUSTERS, ENGINES_PER_CLUSTER, Limits
from segsnn.hw.program import FINISHED, READOUT_CLUSTER, TASK_BITS, Region
from segsnn.hw.protocol import Reply, Target
from segsnn.hw.readout.run_length import RunCoder
from segsnn.hw.readout.upsampler import Upsampler


class Core(wiring.Component):
    """Runs the loaded program on one region for each `start`.

    The reply is the mask's runs, the cycles from the first pixel word taken to the last run
    sent, and then two words for each task: its spikes x taps, and its own spikes.
    """

    load: In(Load)
    start: In(1)
    pixels: In(stream.Signature(32))
    replies: Out(stream.Signature(Reply))
    activity: Out(Activity)

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        limits = self._limits
        m.submodules.scheduler = scheduler = Scheduler()
        m.submodules.dispatcher = dispatcher = Dispatcher()
        m.submodules.stem = stem = Stem()
        m.submodules.pool = pool = Pool(lines=limits.ring_lines)
        m.submodules.writer = writer = Writer()
        m.submodules.upsampler = upsampler = Upsampler(score_words=limits.score_words)
        m.submodules.coder = coder = RunCoder()
        m.submodules.counters = counters = Counters()
        clusters: list[Any] = [
            Cluster(index=i, weight_words=limits.weight_words) for i in range(CLUSTERS)
        ]
        for i, cluster in enumerate(clusters):
            m.submodules[f"cluster_{i}"] = cluster
            for j, port in enumerate(cluster.pool):
                wiring.connect(m, port, pool.reads[i * ENGINES_PER_CLUSTER + j])

        m.d.comb += self.activity.engines.eq(Cat(cluster.activity for cluster in clusters))
        wiring.connect(m, wiring.flipped(self.pixels), stem.pixels)
        wiring.connect(m, scheduler.choice, dispatcher.choice)
        wiring.connect(m, writer.write, pool.write)
        wiring.connect(m, writer.completions, counters.completions)
        wiring.connect(m, clusters[READOUT_CLUSTER].scores, upsampler.scores)
        wiring.connect(m, upsampler.spans, coder.spans)
        for i, source in enumerate([*clusters, stem]):
            wiring.connect(m, source.records, writer.records[i])
            m.d.comb += source.room.eq(writer.room[i])

        units = [*(job for cluster in clusters for job in cluster.jobs), stem.job, upsampler.job]
        for unit, offered in zip(units, dispatcher.unit, strict=True):
            m.d.comb += [unit.payload.eq(dispatcher.job), unit.valid.eq(offered)]
        from_writer = writer.completions.valid
        m.d.comb += [
            scheduler.issued.payload.eq(dispatcher.job.ticket),
            scheduler.issued.valid.eq(dispatcher.unit.any()),
            upsampler.tickets.ready.eq(~from_writer),
        ]
        m.d.sync += [
            scheduler.idle.eq(Cat(unit.ready for unit in units)),
            scheduler.completed.payload.eq(
                Mux(from_writer, writer.completions.payload.ticket, upsampler.tickets.payload)
            ),
            scheduler.completed.valid.eq(from_writer | upsampler.tickets.valid),
        ]

        # These cross the whole chip, so they pass from block to block through registers.
        load = delayed(m, self.load)
        region = gather(m, load, Region, 1, [Target.REGION]).value
        for block in (clusters[0], scheduler, dispatcher, clusters[1], stem):
            load = delayed(m, load)
            m.d.comb += block.load.eq(load)
        running, clears = self._control(m, region, scheduler.completed, coder.runs, counters)
        m.d.comb += [upsampler.region.eq(delayed(m, region)), stem.region.eq(delayed(m, region, 3))]
        for block in (upsampler, *clusters, scheduler, stem):
            running = delayed(m, running)
            m.d.comb += block.running.eq(running)
        for block in (counters, scheduler):
            m.d.sync += [
                block.clears.payload.eq(clears.payload),
                block.clears.valid.eq(clears.valid),
            ]
            clears = block.clears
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
        room = replies.has_room(6)
        reply, sends = Signal(Reply), Signal()
        replies.push(delayed(m, reply), delayed(m, sends))

        cycles, counting = state(32), self.activity.running
        with m.If(counting):
            m.d.sync += cycles.eq(cycles + 1)
        with m.If(self.pixels.valid & self.pixels.ready):
            m.d.sync += counting.eq(1)
        unfinished = state(TASK_BITS + 1)  # less one, so that the top bit says none
        ticket = Ticket(completed.payload)
        with m.If(delayed(m, completed.valid & (ticket.progress == FINISHED))):
            m.d.sync += unfinished.eq(unfinished - 1)

        running, task, clears = Signal(), state(TASK_BITS), flow(TASK_BITS).create()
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
