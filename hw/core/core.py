"""The core: pixels in, a mask and counters out."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from segsnn.hw.convolution.cluster import Cluster
from segsnn.hw.convolution.spike_memory import SpikeMemory
from segsnn.hw.convolution.writer import Writer
from segsnn.hw.core.control import Control
from segsnn.hw.core.dispatcher import Dispatcher
from segsnn.hw.core.messages import Activity
from segsnn.hw.core.scheduler import Scheduler
from segsnn.hw.first_layer.stem import Stem
from segsnn.hw.lib.block import Block
from segsnn.hw.lib.loader import Load, gather
from segsnn.hw.lib.parts import delayed
from segsnn.hw.limits import Limits
from segsnn.hw.program import READOUT_CLUSTER, Region
from segsnn.hw.protocol import Reply, Target
from segsnn.hw.readout.run_length import RunCoder
from segsnn.hw.readout.upsampler import Upsampler

START_LATENCY = 16  # until the first layer has stopped dropping the last region's spare words


def pass_along(m: Module, value: Any, inputs: list[Any]) -> None:
    """Drive each input a cycle after the one before, for a signal that crosses the whole chip."""
    for each in inputs:
        value = delayed(m, value)
        m.d.comb += each.eq(value)


class Core(Block):
    """Runs the loaded program on one region for each `start`.

    load        fills the tables, while no region is under way
    start       a pulse, START_LATENCY cycles or more before the region's first word
    takes_next  a second region may start, though the last one's reply is not complete
    pixels      the region's words, taken at up to one a cycle
    replies     the mask's runs; the cycles; and two words for each task, its spikes x taps and
                its own spikes. Cycles count from the first pixel word taken, or from the end of
                the last region's mask if that is later, to the end of this one's
    activity    what each engine does
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits,
            load=In(Load),
            start=In(1),
            takes_next=Out(1),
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
        m.submodules.control = control = Control(limits)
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
        wiring.connect(m, coder.runs, control.runs)
        wiring.connect(m, control.replies, wiring.flipped(self.replies))

        # The way of a job, and of its ticket back.
        wiring.connect(m, scheduler.choice, dispatcher.choice)
        units = [*(job for cluster in clusters for job in cluster.jobs), stem.job, upsampler.job]
        for unit, offered in zip(units, dispatcher.unit, strict=True):
            m.d.comb += [unit.payload.eq(dispatcher.job), unit.valid.eq(offered)]
        wiring.connect(m, writer.completions, control.completions)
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
        m.d.comb += [
            control.region.eq(region),
            coder.sends_scores.eq(upsampler.region.sends_scores),
            control.start.eq(self.start),
            control.pixel_taken.eq(delayed(m, self.pixels.valid & self.pixels.ready)),
            control.completed.payload.eq(scheduler.completed.payload),
            control.completed.valid.eq(scheduler.completed.valid),
            self.takes_next.eq(control.takes_next),
            self.activity.running.eq(control.counting),
        ]
        on_the_way = (upsampler, *clusters, scheduler)
        pass_along(m, control.running, [block.running for block in on_the_way])
        m.d.comb += [
            scheduler.clears.payload.eq(delayed(m, control.clears.payload, 2)),
            scheduler.clears.valid.eq(delayed(m, control.clears.valid, 2)),
            # The first layer's next job must not reach it before it has started again.
            scheduler.started.eq(delayed(m, control.started, len(on_the_way))),
            stem.running.eq(delayed(m, control.feeding, len(on_the_way) + 1)),
        ]
        return m
