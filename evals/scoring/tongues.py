"""What the readers of answers need to know of a reply that is not in English."""

import re

_SEEN = 1200  # characters at each end of a reply
_ENGLISH = re.compile(
    r"\b(?:the|and|are|is|of|that|this|with|has|have|had|it|there|which|each|be|not|you|she|they|answer"
    r"|final|equals?|approximately|about|from|than|would|option)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]{2,}")
_NOT_LATIN = re.compile(r"(?=[^\W\d])[^\x00-\u03ff\u2000-\u2bff]")  # Greek letters are mostly maths
_COMMAND = re.compile(r"\\[a-z]++")

# Where nothing marks an answer, "5 o 6" cannot be told from "10 es 5" by its shape.
OR = (
    r"(?:\b(?:or|(?<!\b[éÉEe]\ )(?<!,\ )(?<!^)(?<!foi\ )(?<!era\ )o|u|ou"
    r"|oder|oppure|eller|tai|lub|albo|nebo|vagy|sau|veya|atau|hoặc|или|або|ή|أو|یا|או)\b"
    r"|या|或者?|还是|還是|または|か|또는|혹은|หรือ)"
)
NOT = (
    r"(?:\b(?:no|não|non|nicht|kein\w*+|pas|niet|inte|ikke|nie|değil\w*+|bukan|không|не|ليس\w*+)\b"
    r"|नहीं|不|ない|ません|아[니닙])"
)
WRONG = rf"{NOT}|[错錯誤误]|wrong|incorre|fals|salah|yanlış|невер"


def is_foreign(reply: str) -> bool:
    """Whether it is plainly in another language. A bare "70 kg" is in none."""
    seen = _COMMAND.sub("", reply if len(reply) <= 2 * _SEEN else f"{reply[:_SEEN]} {reply[-_SEEN:]}")
    words = _WORD.findall(seen)
    has_enough = len(words) > 2 or sum(len(word) > 2 for word in words) == 2 or _NOT_LATIN.search(seen)
    return bool(has_enough) and 10 * len(_ENGLISH.findall(seen)) <= len(words)
