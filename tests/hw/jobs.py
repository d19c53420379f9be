"""Jobs and spike words for the blocks that compute layers."""

import numpy as np

from segsnn.hw.core.messages import Record
from segsnn.hw.limits import POOL_BANKS
from segsnn.hw.program import TASK_STRIDE, Task
from segsnn.hw.protocol import Target
from tests.hw.ports import table, unpack


def task_of(commands, number):
    """A task as the compiler described it."""
    bits = table(commands, Target.TASKS) >> 32 * TASK_STRIDE * number
    return unpack(Task, bits % 2 ** Task.as_shape().size)


def row_words(train, row):
    """Spikes [T, channels, rows, columns] as one row's words, by column, time step and group."""
    steps, channels, _, columns = train.shape
    bits = np.pad(train[:, :, row].transpose(2, 0, 1), [(0, 0), (0, 0), (0, -channels % 32)])
    packed = np.packbits(bits, axis=2, bitorder="little")
    return np.ascontiguousarray(packed).view("<u4").reshape(columns, steps, -1)


def written(records):
    """The words that records put in the pool, by address, and the words of their tickets."""
    words, tickets = {}, {}
    for record in (unpack(Record, record) for record in records):
        address, ticket = record.destination.address, record.destination.ticket
        if record.done:
            tickets[ticket.task, ticket.progress] = record.word
        else:
            words[address.line * POOL_BANKS + address.bank] = record.word
    return words, tickets
