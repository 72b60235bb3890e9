"""Reads the numbers in a short text, each as a whole: with its sign, grouping, fraction and exponent."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

from evals.scoring.tongues import is_foreign

_LARGEST_EXPONENT = 1000
_THIN = "\u202f"  # stands for every space that does not break a number
_SCALES = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
# Most languages took these words from one root, or shorten them alike.
_KINDRED_SCALES = {
    r"(?:mil(?:l[ij]?|[hijy])[oóõã](?!n+[aä]i?r|nth)|миллион|мільйон|مليون)\w{0,5}|mio|mln|млн|juta|triệu": 6,
    r"(?:mil+[hijy]ar|миллиард|مليار|bilh[ãõ])\w{0,5}|mrd|mld|млрд": 9,
    r"mil|mille|mila|tausend|duizend|тыс\w{0,4}|ribu|nghìn": 3,
}
_SCALES_OF_ONE_SIGN = {
    "k": 3,
    "百": 2,
    "千": 3,
    "万": 4,
    "萬": 4,
    "亿": 8,
    "億": 8,
    "천": 3,
    "만": 4,
    "억": 8,
}
_SCALE_SIGN = "[百千万萬亿億천만억]"
_SCALES_OF_MONEY = {"K": 3, "m": 6, "M": 6, "B": 9, "bn": 9}  # elsewhere these are units, as in 5m or 300K
THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]+)?")
CURRENCY = r"(?:[A-Z]{0,2}[$£€¥₹₩₽₺₪₫₱¤]|USD|EUR|GBP|INR|Rs\.?)"

_CHARACTERS = str.maketrans(
    dict.fromkeys("−–‐‑﹣－", "-")
    | dict.fromkeys("\u00a0\u2007\u2009\u200a", _THIN)
    | dict.fromkeys("·⋅∙", "×")
    | {"⁄": "/", "’": "'", "．": ".", "٫": ".", "٬": ",", "≈": "=", "＄": "$"}
)
_SUPERSCRIPT = "[⁻⁺]?[⁰¹²³⁴-⁹]++"
_BRACED = r"\{((?:[^{}]|\{[^{}]*+\})*+)\}"
_EXPONENT = r"\^ ?(?:\{[^{}]*+\}|\([^()]*+\)|[-+]?[\d.]*\d)"
_UNREADABLE = "√0"  # a root has no value here, so it can stand for any formula whose digits must not pass
_SIGNS = {"times": "×", "cdot": "×", "div": "÷", "approx": "=", "pi": "π", "pm": "±"}
_SIGNS |= {"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "ne": "≠", "neq": "≠"}


def _fraction(found: re.Match[str]) -> str:
    whole = found[1] or ""
    top, bottom = (found[2] or found[3] or "").strip(), (found[4] or found[5] or "").strip()
    if all(re.fullmatch(rf"-?\d[\d,.{_THIN}]*+", part) for part in (top, bottom)):
        ratio = f"({top}/{bottom})" if top[0] == "-" else f"{top}/{bottom}"
        return f"{whole} {ratio}".lstrip()
    return whole + (_UNREADABLE if re.search(r"[\dπ]", top + bottom) else " ")


def _vulgar_fraction(found: re.Match[str]) -> str:
    return (f"{found[1]} " if found[1] else "") + unicodedata.normalize("NFKC", found[2]).replace("⁄", "/")


_ARGUMENT = rf"(?:{_BRACED}|\([^()]*+\)|[\d.]*\d)"
_FUNCTION = r"(?:\\|\b)(?:sqrt|ln|log|exp|sin|cos|tan|binom)(?:\[\d\])?"

# In this order, they turn LaTeX and typography into plain spelling.
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    # Digits of other scripts, ², <sup>2</sup>, ½
    (r"(?![0-9])\d", lambda digit: str(int(digit[0]))),
    (_SUPERSCRIPT, lambda raised: "^" + unicodedata.normalize("NFKC", raised[0]).replace("−", "-")),
    (r"<sup>([-+]?\d++)(?:</sup>)?", r"^\1"),
    (r"(?:(\d) ?)?([¼-¾⅐-⅞])", _vulgar_fraction),
    # Fonts and spacing: \text{ cm}, 9{,}500, 9,\!500, 9\,500
    (rf"\\(?:text[a-z]*+|math[a-z]++|mbox|boldsymbol|num) ?{_BRACED}", r"\1"),
    (r"\{([,.])\}", r"\1"),
    (r"\\!|\\left\b|\\right\b|\^ ?\{?\\circ\}?|\\(?=[$%])", ""),
    (r"\\[,;: ]|(?<=\d)~(?=\d{3})", _THIN),
    (rf"(?<=\d,){_THIN}(?=\d{{3}}(?!\d))", ""),
    # Signs: \times, 3x4
    (rf"\\({'|'.join(_SIGNS)})(?![a-z])", lambda command: _SIGNS[command[1]]),
    (r"(?<=\d)x(?=\d)", "×"),
    # Digits that are no part of the number: cm^2, x_1, 5 ± 0.1
    (rf"(?<=[^\W\dπ]){_EXPONENT}|(?<=[A-Za-z])_(?:\{{\w*+\}}|\d++)", ""),
    (r"(?<=\d) ?(?:±|\+/-) ?[\d.]*\d", ""),
    # Formulas: \frac{1}{2}, \sqrt{2}, ln 2, 0.\overline{3}
    (rf"(?:(\d) ?)?\\[dtc]?frac ?(?:{_BRACED}|(\d)) ?(?:{_BRACED}|(\d))", _fraction),
    (rf"{_FUNCTION} ?{_ARGUMENT}(?:{_BRACED})?|\\(?:overline|bar|dot) ?\{{\d++\}}", _UNREADABLE),
    # 3万5千
    (r"(?<![\d.])(\d{1,4})[万萬만] ?(?:(\d)[千천]|(\d{4}))(?!\d)", lambda n: f"{n[1]}{n[3] or n[2] + '000'}"),
    # Any other command, and USD500
    (r"\\[A-Za-z]++|(?<=USD|EUR|GBP|INR)(?=\d)|(?<=Rs)(?=\d)", " "),
]
_COMPILED_REWRITES = [(re.compile(pattern), replacement) for pattern, replacement in _REWRITES]

# Commas between digits are grouping if they can be, else one is a decimal comma, else they separate a list.
_GROUPED = rf"""
    [1-9]\d{{0,2}} (?:,\d{{3}})++ (?:\.\d++)? | [1-9]\d? (?:,\d\d(?=,))++ ,\d{{3}} (?:\.\d++)?
    | [1-9]\d{{0,2}} (?:[\ {_THIN}'_]\d{{3}}(?!\d))++ (?:[.,]\d++)?"""
_GROUPED_BY_POINTS = r"[1-9]\d{0,2} (?: (?:\.\d{3}){2,}+ (?:,\d++)? | \.\d{3},\d++ )"
_NUMERAL = rf"""(?:
    (?<!\d,) (?:{_GROUPED} | {_GROUPED_BY_POINTS} | \d++,\d++) (?![.,]?\d)
    | (?: \d++ (?:\.\d++ (?:{_THIN}\d++)*+)? | (?<![\w.)\]])\.\d++ ) (?!\.\d)
)"""
_SCALE_WORD = rf"\**+[\ {_THIN}]{{1,4}}(?:(?ai:{'|'.join(_SCALES)})|(?i:{'|'.join(_KINDRED_SCALES)}))\b"
_TOKEN = re.compile(
    rf"""
    (?P<name> (?<=[A-Za-z]) \d++ (?:\.\d++)*+ )                 # H2O, m2
    | (?: \d++ (?:[/-]\d++){{2,}} | \d++ (?::\d++)++ | √\ ?\(?[\d.]*\d )  # a date, a time, a root
    | (?: (?P<whole>\d++) (?:\ |\ and\ ) (?=\d{{1,3}}/\d) )?
      (?P<top>{_NUMERAL}) (?: \ ?/\ ? (?P<bottom>-?{_NUMERAL}) )?
      (?: (?: [eE] | [\ {_THIN}]*+[×x*][\ {_THIN}]*+10\ ?(?:\^|\*\*)\ ?[({{]? )
            (?P<tens>[-+]?\d++) [)}}]?
          | (?:\ ?\^\ ?|\*\*(?=\d)) [({{]? (?P<power>[-+]?\d++) (?![./]\d) [)}}]? )?
      (?P<scale> (?:{_SCALE_WORD})++ | (?:bn|[kKmMB])\b | {_SCALE_SIGN}++ (?![米克瓦卡큼]) )?
      (?P<rest> \.?\ ?(?:π|√[\d.]*+) | \ ?\^(?!\{{?[a-z]{{2}}) | _\{{?\d++
          | (?<=[dn])\ \d++{_SCALE_WORD} | (?<={_SCALE_SIGN})\ ?\d++ )?
    | \d++ (?:\.\d++)++                                         # a version
    """,
    re.VERBOSE,
)
_BEFORE_A_NEGATIVE = re.compile(
    rf"""(?: (?<![)\]}}%-])(?<![^\W_\u3040-\ud7af]) - {_THIN}?  # not in B-2 or 3-5; Chinese has no spaces
        | (?:[=({{]|\bis:?)\ ?\$?-[ ]
        | \b[Nn]egative[ ] | (?:=|\bis|\bequals)\ ?minus[ ] )
    [*_]*+ (?:{CURRENCY}[\ {_THIN}]?)? [*_]*+ $""",
    re.VERBOSE,
)
_BEFORE_MONEY = re.compile(rf"{CURRENCY} ?$")
# The rest of a formula that cannot be read, as in π/2 or x + 3.
_BEFORE_A_PART = re.compile(r"(?:[\w)}] ?/ ?|\^[({]?-?|(?<![\w'])(?:[b-zπ]|\d+[xyn])(?:[-+]| [-+<>≤≥] ))$")

_AMBIGUOUS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![.,]?\d)")
_ROUND_THOUSANDS = re.compile(r"(?<![\d.,])([1-9]\d{0,2})\.(\d\d0)(?![.,]?\d)")
_EUROS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}\.\d\d0(?=\s?(?:€|(?i:euro?s?)\b)(?!/| per| pro))")
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(?:\d++(?:\.\d{3})*+,\d\d?|\d++(?:\.\d{3}){2,}+)(?![.,]?\d)")
# Scripts from India eastward have a decimal point, and so has a reply that shows one.
_UNSPACED_OR_POINTED = re.compile(
    r"[\u0900-\u0e7f\u3040-\ud7af]|(?<![\d.])(?:0\.\d++|\d++\.\d\d?)(?![.,]?\d)"
)
_SWAP = str.maketrans(".,", ",.")

_ONES = """zero one two three four five six seven eight nine ten
    eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_WORDS = dict(zip(_ONES + _TENS, [*range(20), *range(20, 100, 10)], strict=True))
_BELOW_A_HUNDRED = rf"""(?: ({"|".join(_TENS)}) [-\ ] ({"|".join(_ONES[1:10])}) | ({"|".join(_WORDS)}) ) \b"""
_SPELLED_OUT = re.compile(rf"\b{_BELOW_A_HUNDRED}", re.VERBOSE | re.IGNORECASE | re.ASCII)
_IN_WORDS = re.compile(
    rf"""{_BELOW_A_HUNDRED}
    (?: \ (?!half|halves|third|quarter|dozen|{"|".join(_SCALES)}) [a-z]++ )? [\s*_"'.,}}]*+""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Numeral:
    start: int
    end: int
    value: Fraction | None  # None for what holds digits but is no plain number, such as 12:30 or 2√3


NO_NUMBER = Numeral(0, 0, None)


def plain(text: str) -> str:
    text = text.translate(_CHARACTERS)
    for pattern, replacement in _COMPILED_REWRITES:
        text = pattern.sub(replacement, text)
    return text


def spellings_of(reply: str) -> list[str]:
    """The reply as it may be meant, since 1.250 and 1,250 each mean two numbers in much of the world."""
    if not _AMBIGUOUS.search(reply):
        return [reply]
    reply = _EUROS.sub(lambda found: found[0].replace(".", ","), reply)  # no price has three decimals
    if not is_foreign(reply) or _UNSPACED_OR_POINTED.search(reply):
        return [reply]
    swapped = _AMBIGUOUS.sub(lambda found: found[0].translate(_SWAP), reply)
    if _DECIMAL_COMMA.search(reply):
        return [swapped]
    # Nobody ends decimals with a zero, so that is a thousand with either sign.
    return [_ROUND_THOUSANDS.sub(r"\1,\2", text) for text in (reply, swapped)]


def numerals_in(text: str) -> Iterator[Numeral]:
    """`text` has been through `plain`, and is at most a few thousand characters long."""
    for token in _TOKEN.finditer(text):
        if token["name"]:
            continue
        before = text[max(0, token.start() - 24) : token.start()]
        is_whole = token["top"] and not token["rest"] and not _BEFORE_A_PART.search(before)
        value = _value(token, is_money=bool(_BEFORE_MONEY.search(before))) if is_whole else None
        yield Numeral(
            token.start(), token.end(), -value if value and _BEFORE_A_NEGATIVE.search(before) else value
        )


def with_digits(text: str) -> str:
    """Numbers below a hundred that are written in words become digits."""
    return _SPELLED_OUT.sub(lambda found: str(_value_of_words(found)), text)


def _value_of_words(found: re.Match[str]) -> int:
    return sum(_WORDS[word.lower()] for word in found.groups() if word)


def number_in_words(text: str) -> Numeral | None:
    """If `text` is only a number below a hundred and perhaps its unit, such as "forty-two apples"."""
    found = _IN_WORDS.fullmatch(text.lower())
    return found and Numeral(0, 0, Fraction(_value_of_words(found)))


def _value(token: re.Match[str], *, is_money: bool) -> Fraction | None:
    top, bottom = _decimal(token["top"]), _decimal(token["bottom"] or "1")
    tens, power = int(token["tens"] or 0), int(token["power"] or 1)
    too_large = abs(tens) > _LARGEST_EXPONENT or (abs(power) - 1) * len(token["top"]) > _LARGEST_EXPONENT
    if too_large or not bottom or (power < 0 and not top) or (token["power"] and token["bottom"]):
        return None
    signs = _SCALES_OF_ONE_SIGN | (_SCALES_OF_MONEY if is_money else {})
    for word in re.findall(rf"{_SCALE_SIGN}|\w++", token["scale"] or ""):
        kindred = (
            scale for words, scale in _KINDRED_SCALES.items() if re.fullmatch(words, word, re.IGNORECASE)
        )
        tens += _SCALES.get(word.lower()) or signs.get(word) or next(kindred, 0)
    return (int(token["whole"] or 0) + top**power / bottom) * Fraction(10) ** tens


def _decimal(numeral: str) -> Fraction:
    if re.fullmatch(_GROUPED_BY_POINTS, numeral.removeprefix("-"), re.VERBOSE):
        numeral = numeral.replace(".", "").replace(",", ".")
    elif THOUSANDS.fullmatch(numeral):
        numeral = numeral.replace(",", "")
    return Fraction(re.sub(f"[ {_THIN}'_]", "", numeral).replace(",", "."))
