"""What only a whole table shows about its numbers: their decimal mark, and the rows that add them up."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from evals.suitefiles.rows import Sum, Unclear
from sable.reading.faults import quoted

BY_VALUE = ("number", "answer")  # the types that read a number's marks

_FIGURE = re.compile(r"(\D{0,12})(?<![.,])([0-9][0-9.,\s]{0,40})(?<![.,\s])(\D{0,12})")
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_BOTH_MARKS = re.compile(r"[1-9][0-9]{0,2}(?:[.\s][0-9]{3})+,[0-9]+")
_DECIMAL_COMMA = re.compile(rf"[0-9]+,[0-9]+|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+|{_BOTH_MARKS.pattern}")
_IP_ADDRESS = re.compile(r"[12][0-9]{2}(?:\.[12][0-9]{2}){3}")
_SWAP_MARKS = str.maketrans(".,", ",.")
_TOTAL = (
    r"(?:grand |sub[ -]?)?total(?:s|e|es|t)?|totaal|summe|gesamt(?:summe)?|итого|всего|合[计計]|总计|합계"
)
_TOTAL_ALONE = re.compile(_TOTAL)
_SUMMARY = re.compile(rf"\b(?:{_TOTAL}|sum|average|mean|count|overall)\b")
_AMOUNT = re.compile(r"\W{0,2}[0-9][0-9.,/ ]{0,30}(?:[%€]|[^\W\d]{1,12})?|=.*|")


def plain_figures(column: Sequence[object], delimiter: str) -> dict[int, str]:
    """By index, each cell such as `2.000` that may not read as in English: respelled, or Unclear."""
    found = {
        index: figure
        for index, cell in enumerate(column)
        if type(cell) is str and (figure := _FIGURE.fullmatch(cell.strip()))
    }
    doubtful = {index: figure for index, figure in found.items() if _EITHER_WAY.fullmatch(figure[2])}
    others = (figure[2] for index, figure in found.items() if index not in doubtful)
    telling = [number for number in others if not _IP_ADDRESS.fullmatch(number)]
    commas = [number for number in telling if _DECIMAL_COMMA.fullmatch(number)]
    has_points = any(_DECIMAL_COMMA.fullmatch(number.translate(_SWAP_MARKS)) for number in telling)
    # Spreadsheets separate by semicolons where the comma is the decimal mark.
    if not commas and (has_points or delimiter != ";"):
        return {}
    # One sign is too little to multiply by a thousand: 0,5 may be a list, and 1.250.000 a stray spelling.
    is_sure = not has_points and any(delimiter == ";" or _BOTH_MARKS.fullmatch(number) for number in commas)
    reason = f"its column also has {commas[0]}" if commas else "the cells are separated by semicolons"
    return {
        index: _respelled(figure) if is_sure else _doubted(figure, reason)
        for index, figure in doubtful.items()
    }


def has_decimal_commas(column: Sequence[str], delimiter: str) -> bool:
    """Whether `2,3` is surely one number in this column."""
    return delimiter == ";" or any(_BOTH_MARKS.search(cell[:60]) for cell in column)


def _respelled(figure: re.Match[str]) -> str:
    return figure[1] + figure[2].replace(".", "").replace(",", ".") + figure[3]


def _doubted(figure: re.Match[str], reason: str) -> Unclear:
    whole, decimal = re.sub("[.,]", "", figure[2]), figure[2].replace(",", ".")
    cause = f"{quoted(figure[2])} could be {whole} or a decimal, since {reason}; write {whole} or {decimal}0"
    return Unclear.because(figure[0], cause)


def rows_of_totals(rows: Sequence[Mapping[object, object]]) -> list[int]:
    """The indexes of the rows that have one label, such as Total, and otherwise only numbers."""
    labels = [_label(row) for row in rows]
    times = Counter(labels)
    if times.keys() <= {None}:
        return []
    totals: list[int] = []
    whole, section = _Tally(), _Tally()
    for index, (row, label) in enumerate(zip(rows, labels, strict=True)):
        numbers = {key: number for key, cell in row.items() if (number := _value(cell)) is not None}
        if label and (
            any(isinstance(cell, Sum) for cell in row.values())
            or label.says_total(times[label])
            or (_SUMMARY.search(label.name) and any(t.gives(numbers, label) for t in (whole, section)))
        ):
            totals.append(index)
            section = _Tally()
        else:
            whole.add(numbers)
            section.add(numbers)
    return totals


class _Label(NamedTuple):
    name: str  # in lower case
    is_alone: bool  # the row has no other text, such as an id or a remark

    def says_total(self, times: int) -> bool:
        """Whatever the figures are. A name that several rows share is data, unless it is Subtotal."""
        is_total = self.is_alone and bool(_TOTAL_ALONE.fullmatch(self.name))
        return is_total and (times == 1 or self.name.startswith("sub"))


class _Tally:
    def __init__(self) -> None:
        self._count = 0
        self._sums: dict[object, float] = {}

    def add(self, numbers: Mapping[object, float]) -> None:
        self._count += 1
        self._sums |= {key: self._sums.get(key, 0) + number for key, number in numbers.items()}

    def gives(self, numbers: Mapping[object, float], label: _Label) -> bool:
        """Whether one of `numbers` is what `label` says of the rows so far."""
        if self._count < 2:
            return False
        may_count = label.is_alone and label.name in ("count", "total", "total questions", "total cases")
        if may_count and self._count in numbers.values():
            return True
        divisor = self._count if re.search("average|mean", label.name) else 1
        return any(n and abs(n - self._sums.get(key, 0) / divisor) < 0.006 for key, n in numbers.items())


def _label(row: Mapping[object, object]) -> _Label | None:
    """The short text beside the row's numbers. Among several texts, only a word for Total is one."""
    cells = (cell for cell in row.values() if cell and not isinstance(cell, Sum))
    texts = (cell for cell in cells if not (isinstance(cell, str) and _AMOUNT.fullmatch(cell.strip())))
    found = list(islice(texts, 3))
    names = [
        text.partition("(")[0].strip(" :*").lower()
        for text in found
        if isinstance(text, str) and len(text) < 80
    ]
    if len(found) > 1:
        return next((_Label(name, is_alone=False) for name in names if _TOTAL_ALONE.fullmatch(name)), None)
    name = "".join(names)
    return _Label(name, is_alone=True) if len(names) == len(found) and not re.search("[?0-9]", name) else None


def _value(cell: object) -> float | None:
    is_number = isinstance(cell, str) and re.fullmatch(r"-?[0-9]{1,15}(?:[.,][0-9]{1,20})?", cell.strip())
    return float(str(cell).replace(",", ".")) if is_number else None
