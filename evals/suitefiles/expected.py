"""The check that a cell of an `answer` column stands for, going by what the cell holds."""

import ast
import re
import warnings
from typing import Any

from evals.suitefiles.shorthand import comma_list
from sable.errors import InvalidInput
from sable.reading.documents import parse_json
from sable.reading.faults import quoted

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_ITEM = re.compile(rf"{_QUOTED}|-?[0-9][0-9.]*+")
# As Python, JSON or NumPy print one. NumPy writes no commas.
_LIST = re.compile(rf"[\[({{]\s*+(?:(?:{_ITEM.pattern})\s*+,?\s*+)*+[\])}}]")
_BARE_LIST = re.compile(r"\[[^\[\](){}\\]*+\]")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|REF!|VALUE!|DIV/0!|NUM!|NAME\?)|nan|<NA>")
_WORKED_SUM = re.compile(r"\n#### *+(-?[0-9][0-9,.]*+)\Z")  # as in GSM8K
_LETTERS = re.compile(r"([A-Z](?:(?:, ?| and )[A-Z]){1,9})|\(?([A-Z])(?:[).:](?: .*)?)?|\(?([a-z])[).]?")

# A name or title leaves these in lower case, so they are no sign of a sentence.
_PARTICLES = frozenset(
    """a an the and or nor but of in on at to by for from with into over upon as vs
    de del della di da do dos du des la le les el los y e et und von van der den bin al""".split()  # noqa: SIM905
)
_VERBS = frozenset(["is", "are", "was", "were", "has", "have", "can", "cannot", "will", "must", "should"])
# Chinese, Japanese and Thai have no spaces, so a few of their letters count as a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,3}|[\u0e00-\u0e7f]{1,6}|[^\s\u3040-\u9fff\u0e00-\u0e7f]+")
_STOP = re.compile(r"""[.!?。！？।]["”')]?\Z""")
_CODE = re.compile(r"""\n|\w\(["']|\w\.[a-z_]\w*+\(|[=!]=|=>|&&|\(.*\);\Z""")
_LONGEST_NAME_WORDS, _LONGEST_NAME_CHARS = 16, 200


def answer_check(cell: str, prompt: str, *, is_plural: bool) -> tuple[str, Any]:
    """Its type and value. With `is_plural`, the column's name says that a cell may list several answers."""
    if _SPREADSHEET_ERROR.fullmatch(cell):
        raise ValueError(
            f"holds {cell}, which marks a missing value; if that is the answer, write 'answer: {cell}'"
        )
    is_bare = not is_list_of_answers(cell)
    items = (
        listed_answers(cell)
        if not is_bare
        else comma_list(cell[1:-1])
        if _BARE_LIST.fullmatch(cell)
        else None
    )
    # An interval, or the question's own words in another order, must be given whole.
    if items and items[1:] and not is_plural and (is_bare or all(item in prompt for item in items[:20])):
        raise ValueError(
            f"{quoted(cell)} could be one answer or several; if it is one, start the cell with "
            "'final_answer:', and if any item passes, name the column answers"
        )
    if items is not None:
        if len(items) == 1:
            return _text_check(items[0], prompt)
        if items and all(map(is_sentence, items)):
            return "reference", "\n\nor\n\n".join(items)
        return "answer", items
    if cell[0] in "{[":
        try:
            parse_json(cell)
        except InvalidInput:
            if re.search("['\"]: ", cell):  # as Python prints a dict
                return "reference", cell
        else:
            return "contains_json", f'{{"const": {cell}}}'
    return _text_check(cell, prompt)


def is_list_of_answers(cell: str) -> bool:
    """`[1, 2]`, with no quoted text, may be the answer itself."""
    return bool(_LIST.fullmatch(cell.strip()) and re.search("['\"]", cell))


def listed_answers(cell: str) -> list[str]:
    return [text for item in _ITEM.findall(cell) if (text := _unquoted(item).strip())]


def _unquoted(item: str) -> str:
    if item[0] not in "'\"":
        return item
    if "\\" not in item:
        return item[1:-1]
    try:
        return str(parse_json(item))
    except InvalidInput:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # of an escape that Python does not know
            return str(ast.literal_eval(item))
    except (SyntaxError, ValueError):
        return item[1:-1]


def _text_check(text: str, prompt: str) -> tuple[str, str]:
    if worked := _WORKED_SUM.search(text):
        return "answer", worked[1]
    if found := _LETTERS.fullmatch(text):
        letters = re.findall(r"\b\w\b", found[found.lastindex or 0].upper())
        if all(re.search(rf"(?<![^\s(])(?i:{option})[).:]\s", prompt) for option in {"A", "B", *letters}):
            return "choice", ",".join(letters)
    return "reference" if is_sentence(text) else "answer", text


def is_sentence(text: str) -> bool:
    """Whether a right reply may well put it in other words, as it would not a name, title or number."""
    if len(text) > _LONGEST_NAME_CHARS or _CODE.search(text):
        return True
    words = [word.strip(".,;:!?。！？\"'()") for word in _WORD.findall(text)]
    plain = [
        word
        for word in words
        if word[:2].isalpha() and word[1:] and word == word.lower() and word not in _PARTICLES
    ]
    if len(words) > _LONGEST_NAME_WORDS:
        return True
    if len(words) < 3 or not plain:
        return False
    if _STOP.search(text) and (
        len(words) > 3 or all(w.isalpha() and w.lower() not in _PARTICLES for w in words)
    ):
        return True
    least = 7 if text[0].islower() or text[0].isdigit() else 5 if len(plain) > 2 else 6
    return len(plain) > 1 and (len(words) >= least or not _VERBS.isdisjoint(plain))
