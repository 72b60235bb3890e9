"""The log's Merkle tree, as RFC 6962 section 2.1 defines it.

    no leaves   SHA-256("")
    a leaf      SHA-256(0x00 + the entry's bytes)
    a node      SHA-256(0x01 + left + right), split at the largest power of two below its count of leaves

A proof lists hashes from the bottom of the tree to the top.

Storage: a subtree of level L is complete when it holds 2**L leaves, and its hash then never changes. Each log
row keeps the hashes of the complete subtrees that end at its leaf, from level 0 upward, which is two hashes a
row on average. Any root or proof is made from O(log n) of them, fetched by a single call of `lookup`.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

HASH_BYTES = 32
EMPTY_ROOT = hashlib.sha256().digest()

Subtree = tuple[int, int]  # (index of its last leaf, level)
Lookup = Callable[[Sequence[Subtree]], Mapping[Subtree, bytes]]
_Span = tuple[int, int]  # the leaves under a node: (first, one past the last)


def leaf_hash(text: str | bytes) -> bytes:
    return hashlib.sha256(b"\x00" + (text.encode() if isinstance(text, str) else text)).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\x01" + left + right).digest()


def hashes_to_store(index: int, leaf_hash: bytes, lookup: Lookup) -> list[bytes]:
    """What the row of a new leaf keeps: item L is the hash of the subtree (index, L)."""
    if index < 0:
        raise ValueError("a leaf's index cannot be negative")
    left_halves = [(index + 1 - (2 << level), index + 1 - (1 << level)) for level in range(_top_level(index))]
    hashes = [leaf_hash]
    for left in _span_hashes(left_halves, lookup):
        hashes.append(node_hash(left, hashes[-1]))
    return hashes


def root(size: int, lookup: Lookup) -> bytes:
    if size < 0:
        raise ValueError("a tree's size cannot be negative")
    return _span_hashes([(0, size)], lookup)[0] if size else EMPTY_ROOT


def inclusion_proof(index: int, size: int, lookup: Lookup) -> list[bytes]:
    if not 0 <= index < size:
        raise ValueError("the index must be from 0 up and below the size")
    return _span_hashes(_siblings((index, index + 1), size), lookup)


def consistency_proof(old: int, new: int, lookup: Lookup) -> list[bytes]:
    """Empty when `old` is 0 or `new`, where there is nothing to show."""
    if not 0 <= old <= new:
        raise ValueError("the old size must be from 0 up to the new size")
    if old in (0, new):
        return []
    shared = (old - (1 << _top_level(old - 1)), old)  # the last complete subtree of the old tree
    # A shared subtree that starts at 0 is the whole old tree, whose root the verifier already has.
    return _span_hashes(([shared] if shared[0] else []) + _siblings(shared, new), lookup)


def verify_inclusion(leaf_hash: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> bool:
    # The lengths are checked, or bytes could be moved from one half of a node's input to the other.
    if not 0 <= index < size or any(len(value) != HASH_BYTES for value in (leaf_hash, *proof)):
        return False
    siblings, digest = _siblings((index, index + 1), size), leaf_hash
    if len(proof) != len(siblings):
        return False
    for (start, _end), sibling in zip(siblings, proof, strict=True):
        digest = node_hash(sibling, digest) if start < index else node_hash(digest, sibling)
    return digest == root


class Frontier:
    """The root of a stream of leaves, from one remembered hash for each set bit of the size."""

    def __init__(self) -> None:
        self.size = 0
        self._peaks: list[bytes] = []

    def append(self, leaf_hash: bytes) -> None:
        peak = leaf_hash
        for _level in range(_top_level(self.size)):
            peak = node_hash(self._peaks.pop(), peak)
        self._peaks.append(peak)
        self.size += 1

    def root(self) -> bytes:
        return _join(self._peaks) if self._peaks else EMPTY_ROOT


def _top_level(index: int) -> int:
    """The level of the largest complete subtree that ends at a leaf: its index's count of trailing ones."""
    return (index ^ (index + 1)).bit_length() - 1


def _siblings(node: _Span, size: int) -> list[_Span]:
    """The nodes beside the path from a complete subtree up to the root."""
    siblings = []
    start, end = 0, size
    while (start, end) != node:
        split = start + (1 << ((end - start - 1).bit_length() - 1))
        if node[0] < split:
            siblings.append((split, end))
            end = split
        else:
            siblings.append((start, split))
            start = split
    return siblings[::-1]


def _span_hashes(spans: Sequence[_Span], lookup: Lookup) -> list[bytes]:
    groups = [_complete_subtrees(*span) for span in spans]
    stored = lookup([subtree for group in groups for subtree in group]) if groups else {}
    return [_join([stored[subtree] for subtree in group]) for group in groups]


def _complete_subtrees(start: int, end: int) -> list[Subtree]:
    subtrees = []
    while start < end:
        level = (end - start).bit_length() - 1
        start += 1 << level
        subtrees.append((start - 1, level))
    return subtrees


def _join(peaks: Sequence[bytes]) -> bytes:
    return reduce(lambda right, left: node_hash(left, right), reversed(peaks))
