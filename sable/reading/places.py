"""Where in a file something is written, so that its faults can be listed as its reader meets them."""

import sys
from typing import Any, Self

Trail = tuple[str | int, ...]  # the keys and indexes that lead to a value
Position = tuple[int, ...]  # the lesser is written first, and a whole goes before its parts

_ABOVE_ROWS, _BELOW_ROWS, _NOWHERE = -1, sys.maxsize - 1, sys.maxsize
_MOST_KEYS_SEARCHED = 32


class Place(str):
    """The words for a place, such as "row 7", with its position. The words alone would not sort."""

    __slots__ = ("position",)
    position: Position

    def __new__(cls, words: str, position: Position = ()) -> Self:
        place = super().__new__(cls, words)
        place.position = position
        return place


def position_of(place: str) -> Position:
    """A place that is plain text has no position, so it goes last, with advice about the whole file."""
    return place.position if isinstance(place, Place) else (_NOWHERE,)


def part_of(whole: str, part: str, position: Position) -> Place:
    """`position` is the part's within the whole, such as a column's in its row."""
    return Place(", ".join(filter(None, (whole, part))), (*position_of(whole), *position))


class Layout:
    """The order of a parsed document, whose mappings keep their keys as they were written."""

    def __init__(self, document: object) -> None:
        self._document = document
        # By id. Each entry holds its mapping too, so that no other can be given that id.
        self._indexes: dict[int, tuple[object, dict[Any, int]]] = {}

    def position(self, trail: Trail) -> Position:
        """A key that is missing comes after those that are written."""
        node, position = self._document, []
        for step in trail:
            if isinstance(step, int):
                position.append(step)
                node = node[step] if isinstance(node, list | tuple) and step < len(node) else None
            else:
                mapping = node if isinstance(node, dict) else {}
                position.append(self._index(mapping, step) if step in mapping else len(mapping))
                node = mapping.get(step)
        return tuple(position)

    def position_beside_rows(self, trail: Trail, rows_key: str) -> Position:
        """For a document whose key `rows_key` stands for rows that are numbered from 0 up elsewhere."""
        position = self.position(trail)
        return (_ABOVE_ROWS if position < self.position((rows_key,)) else _BELOW_ROWS, *position)

    def _index(self, mapping: dict[Any, Any], key: str) -> int:
        if len(mapping) <= _MOST_KEYS_SEARCHED:
            return list(mapping).index(key)
        if id(mapping) not in self._indexes:
            self._indexes[id(mapping)] = mapping, {name: index for index, name in enumerate(mapping)}
        return self._indexes[id(mapping)][1][key]
