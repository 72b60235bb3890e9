"""What only a whole table shows about its numbers: their decimal mark, and the rows that add them up."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from evals.suitefiles.rows import Sum, Unclear
from sable.reading.faults import quoted

BY_VALUE = ("number", "answer")  # the types that read a number's marks

_FIGURE = re.compile(r"(\D{0,12})(?<![.,])([0-9][0-9.,\s]{0,40})(?<![.,\s])(\D{0,12})")
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_DECIMAL_COMMA = re.compile(r"[0-9]+,[0-9]+|[0-9]{1,3}(?:\.[0-9]{3})+(?:,[0-9]+)?")
_PAIR = re.compile(r"[1-9][0-9]?,[0-9]{1,2}")  # such as the roots 2,3
_SWAP_MARKS = str.maketrans(".,", ",.")
_TOTAL = (
    r"(?:grand |sub[ -]?)?total(?:s|e|es|t)?|totaal|summe|gesamt(?:summe)?|итого|всего|合[计計]|总计|합계"
)
_TOTAL_ALONE = re.compile(_TOTAL)
_SUMMARY = re.compile(rf"\b(?:{_TOTAL}|sum|average|mean|count|overall)\b")
_AMOUNT = re.compile(r"\W{0,2}[0-9][0-9.,/ ]{0,30}(?:[%€]|[^\W\d]{1,12})?|=.*|")


def plain_figures(column: Sequence[object], delimiter: str, *, is_numeric: bool = False) -> dict[int, str]:
    """By index, each cell such as `2.000` that may not read as in English: respelled, or Unclear."""
    found = {
        index: figure
        for index, cell in enumerate(column)
        if type(cell) is str and (figure := _FIGURE.fullmatch(cell.strip()))
    }
    doubtful = {index: figure for index, figure in found.items() if _EITHER_WAY.fullmatch(figure[2])}
    telling = ["".join(figure[2].split()) for index, figure in found.items() if index not in doubtful]
    commas = [number for number in telling if _DECIMAL_COMMA.fullmatch(number)]
    has_points = any(_DECIMAL_COMMA.fullmatch(number.translate(_SWAP_MARKS)) for number in telling)
    # Spreadsheets separate by semicolons where the comma is the decimal mark.
    if not commas and (has_points or delimiter != ";"):
        return {}
    may_be_lists = not (is_numeric or delimiter == ";") and all(map(_PAIR.fullmatch, commas))
    is_sure = commas and not has_points and not may_be_lists
    reason = f"its column also has {commas[0]}" if commas else "the cells are separated by semicolons"
    return {
        index: _respelled(figure) if is_sure else _doubted(figure, reason)
        for index, figure in doubtful.items()
    }


def _respelled(figure: re.Match[str]) -> str:
    return figure[1] + figure[2].replace(".", "").replace(",", ".") + figure[3]


def _doubted(figure: re.Match[str], reason: str) -> Unclear:
    whole, decimal = re.sub("[.,]", "", figure[2]), figure[2].replace(",", ".")
    cause = f"{quoted(figure[2])} could be {whole} or a decimal, since {reason}; write {whole} or {decimal}0"
    return Unclear.because(figure[0], cause)


def rows_of_totals(rows: Sequence[Mapping[object, object]]) -> list[int]:
    """The indexes of the rows that have one label, such as Total, and otherwise only numbers."""
    labels = [_only_label(row) for row in rows]
    times = Counter(labels)
    if times.keys() <= {None}:
        return []
    totals: list[int] = []
    whole, section = _Tally(), _Tally()
    for index, (row, name) in enumerate(zip(rows, labels, strict=True)):
        numbers = {key: number for key, cell in row.items() if (number := _value(cell)) is not None}
        # The name alone is enough only where it is no ordinary word, and no value that rows share.
        if name is not None and (
            any(isinstance(cell, Sum) for cell in row.values())
            or (_TOTAL_ALONE.fullmatch(name) and (times[name] == 1 or name.startswith("sub")))
            or (_SUMMARY.search(name) and (whole.gives(numbers, name) or section.gives(numbers, name)))
        ):
            totals.append(index)
            section = _Tally()
        else:
            whole.add(numbers)
            section.add(numbers)
    return totals


class _Tally:
    def __init__(self) -> None:
        self._count = 0
        self._sums: dict[object, float] = {}

    def add(self, numbers: Mapping[object, float]) -> None:
        self._count += 1
        self._sums |= {key: self._sums.get(key, 0) + number for key, number in numbers.items()}

    def gives(self, numbers: Mapping[object, float], name: str) -> bool:
        """Whether one of `numbers` is what `name` says of the rows so far."""
        if self._count < 2:
            return False
        if name in ("count", "total", "total questions", "total cases") and self._count in numbers.values():
            return True
        divisor = self._count if re.search("average|mean", name) else 1
        return any(n and abs(n - self._sums.get(key, 0) / divisor) < 0.006 for key, n in numbers.items())


def _only_label(row: Mapping[object, object]) -> str | None:
    """The row's one short text beside its numbers, in lower case. None if it has more to say."""
    cells = (cell for cell in row.values() if cell and not isinstance(cell, Sum))
    texts = (cell for cell in cells if not (isinstance(cell, str) and _AMOUNT.fullmatch(cell.strip())))
    found = list(islice(texts, 3))
    names = [
        text.partition("(")[0].strip(" :*").lower()
        for text in found
        if isinstance(text, str) and len(text) < 80
    ]
    if len(found) > 1:  # with an id or a remark, only its figures can show it to be a total
        return "total with more text" if any(map(_TOTAL_ALONE.fullmatch, names)) else None
    return "".join(names) if len(names) == len(found) and not re.search("[?0-9]", "".join(names)) else None


def _value(cell: object) -> float | None:
    is_number = isinstance(cell, str) and re.fullmatch(r"-?[0-9]{1,15}(?:[.,][0-9]{1,20})?", cell.strip())
    return float(str(cell).replace(",", ".")) if is_number else None
