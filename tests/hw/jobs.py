"""Jobs and spike words for the blocks that compute layers."""

import numpy as np

from segsnn.hw.core.messages import record_layout
from segsnn.hw.program import TASK_STRIDE, task_layout
from segsnn.hw.protocol import Target
from tests.hw.ports import table, unpack


def task_of(limits, commands, number):
    """A task as the compiler described it."""
    bits = table(commands, Target.TASKS) >> 32 * TASK_STRIDE * number
    return unpack(task_layout(limits), bits % 2 ** task_layout(limits).size)


def row_words(train, row):
    """Spikes [T, channels, rows, columns] as a row's words of 32, in a ring's order."""
    steps, channels, _, columns = train.shape
    bits = np.pad(train[:, :, row].transpose(2, 0, 1), [(0, 0), (0, 0), (0, -channels % 32)])
    packed = np.packbits(bits, axis=2, bitorder="little")
    return np.ascontiguousarray(packed).view("<u4").reshape(columns, steps, -1)


def written(limits, records):
    """The words that records put in the spike memory, by address, and their tickets' words."""
    words, tickets = {}, {}
    for record in (unpack(record_layout(limits), record) for record in records):
        address, ticket = record.destination.address, record.destination.ticket
        if record.done:
            tickets[ticket.task, ticket.progress] = record.word
        else:
            words[address.line * limits.banks + address.bank] = record.word
    return words, tickets
