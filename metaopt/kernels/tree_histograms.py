"""Counts the rows of a node by feature, class and bin, and remembers the costly counts.

A histogram depends on a node's training rows alone, not on the mask or on the splits that led
there. Near the root the same sets of rows recur from mask to mask, so their histograms are kept,
a column at a time, under a 64-bit hash of the set. The newest takes the place of the oldest.
"""

from typing import NamedTuple

import numpy as np

from metaopt.kernels.binning import Table
from metaopt.kernels.compiling import step
from metaopt.kernels.lanes import LANES, WORD, load, lowest_bit, spread, store
from metaopt.kernels.tree_base import Growth
from metaopt.kernels.tree_large import Node

_MIXER = -0x61C8864680B583EB  # 2**64 over the golden ratio


class Memory(NamedTuple):
    histograms: np.ndarray  # (slot, class, bin)
    names: np.ndarray  # (slot,): the hash of the rows and the column
    slots: np.ndarray  # the slot to try for a name, by its remainder
    written: np.ndarray  # (1,): how many histograms have been kept so far
    missing: np.ndarray  # (2, i): working space for the features, and columns, to be counted


def new_memory(room: int, width: int, classes: int, bins: int) -> Memory:
    """An empty memory of at most `room` bytes, or of one histogram if that is more."""
    slots = max(room // (4 * classes * bins + 24), 1)
    return Memory(
        histograms=np.empty((slots, classes, bins), np.int32),
        names=np.zeros(slots, np.int64),
        slots=np.zeros(4 * slots, np.uint32),
        written=np.zeros(1, np.int64),
        missing=np.empty((2, width), np.uint32),
    )


@step
def fill_histogram(table: Table, tree: Growth, node: Node, memory: Memory, keep: bool) -> None:
    """Set a node's histogram. With `keep`, from the memory where it can, and into it."""
    rows, missing = _hash(tree, node) if keep else 0, 0
    for feature in range(len(tree.columns)):
        column = tree.columns[feature]
        name = _mix(rows + column) | 1
        slot = memory.slots[(name >> 1) % len(memory.slots)] if keep else np.uint32(0)
        if keep and memory.names[slot] == name:
            _copy(memory.histograms[slot], node.histogram[feature], table.bin_count[column])
            continue
        for c in range(len(node.totals)):
            for at in range(0, table.bin_count[column], LANES):
                store(node.histogram, (feature, c, at), spread(np.int32(0)))
        memory.missing[0, missing], memory.missing[1, missing] = feature, column
        missing += 1
    if missing:
        features, columns = memory.missing[0, :missing], memory.missing[1, :missing]
        add_rows(table, tree, node, node.histogram, features, columns, np.int64(1))
    for i in range(missing if keep else 0):
        feature, column = memory.missing[0, i], memory.missing[1, i]
        name, new = _mix(rows + column) | 1, memory.written[0] % len(memory.names)
        _copy(node.histogram[feature], memory.histograms[new], table.bin_count[column])
        memory.names[new], memory.slots[(name >> 1) % len(memory.slots)] = name, new
        memory.written[0] += 1


@step
def add_rows(
    table: Table,
    tree: Growth,
    node: Node,
    histogram: np.ndarray,
    features: np.ndarray,
    columns: np.ndarray,
    sign: int,
) -> None:
    """Add a node's training rows to a histogram, or with a `sign` of -1 take them from it."""
    for i in range(len(node.words)):
        word = node.words[i]
        label, rest = np.uint32(table.label[word]), node.bits[i] & tree.train[word]
        while rest:
            row = np.uint64(word * WORD + lowest_bit(rest))
            weight = np.int32(sign * tree.weight[row])
            for j in range(len(features)):
                histogram[features[j], label, table.bins[row, columns[j]]] += weight
            rest &= rest - 1


@step
def subtract(table: Table, tree: Growth, whole: np.ndarray, part: np.ndarray) -> None:
    for feature in range(len(tree.columns)):
        for c in range(whole.shape[1]):
            for at in range(0, table.bin_count[tree.columns[feature]], LANES):
                index = feature, c, at
                store(whole, index, load(whole, index) - load(part, index))


@step
def _copy(source: np.ndarray, target: np.ndarray, bins: int) -> None:
    for c in range(len(source)):
        for at in range(0, bins, LANES):
            store(target, (c, at), load(source, (c, at)))


@step
def _hash(tree: Growth, node: Node) -> int:
    total = _mix(tree.sample)
    for i in range(len(node.words)):
        rows = node.bits[i] & tree.train[node.words[i]]
        total += _mix(_mix(rows) + node.words[i]) if rows else 0
    return total


@step
def _mix(number: int) -> int:
    for _ in range(2):
        number = (number ^ ((number >> 32) & 0xFFFFFFFF)) * _MIXER
    return number ^ ((number >> 32) & 0xFFFFFFFF)
