"""The option that a reply finally gives, as a capital letter. Where that is not plain, there is none."""

import re

from evals.scoring.marks import (
    REACH,
    Form,
    Mark,
    after_retraction,
    first_reading,
    labelled_lines,
    marks_and_cues,
)
from evals.scoring.tongues import NOT, OR, WRONG, is_foreign

UNCLEAR = "?"
_SHORT_LINE = 40

# Markdown, LaTeX and brackets around a letter.
DRESS = r"""(?:[\s*_`"'$:,({\[>#（✅✔\ufe0f👉]|-\ |\\(?:text[a-z]*+|math[a-z]++|boxed|[(\[]))"""
UNDRESS = r"""(?:[*_`"'$)}\]）]|\\[)\]])"""
_LETTER = r"(?P<letter>[A-Za-z])(?![^\W_\u3040-\ud7af]|[+#]|['’.-]\w|_[^\W_])"
_LEAD_IN = (
    r"(?i:option|choice|letter|therefore|thus|then|indeed|still|(?:most )?(?!hardly|unlikely)[a-z]{3,}ly"
    r"|I (?:think|believe)|it(?: is|['’]s)|not \(?[A-Z]\)?,? but|la(?: opción)?|a letra)"
)
_OPENING = re.compile(rf"(?:{DRESS}|{_LEAD_IN},? )*+{_LETTER}(?P<closed>{UNDRESS}*+)")
_ONLY_A_LETTER = re.compile(rf"{_OPENING.pattern}[.:。]?{UNDRESS}*+\s*+")
_WITH_ITS_TEXT = re.compile(
    rf"{_OPENING.pattern}(?:(?<=[)*])|[.:]\**+| [-–—]| (?=\())[ (](?!is |seems |looks )"
)
# After these, "A" or "I" is an option and not a word.
_NOT_A_WORD = re.compile(
    r"\s*+(?:$|[^\w\s]|[A-Z][a-z]|(?:because|since|as|and|or|which|given|is|based|due|with|for|but)\b)"
)
_SECOND_OPTION = re.compile(
    rf"""\s*+ (?: ,?\ ?(?:or|/)\ ?(?:maybe\ |possibly\ |perhaps\ |option\ )?{DRESS}*+ [A-Z]\b
        | (?:[,;]\ ?|,?\ ?(?:and|&)\ ) {DRESS}*+ [A-Z] {UNDRESS}*+ (?:$|[,.]|\ (?:and|or|both|are)\ ) )
    | \ [A-Z]$ | [^()]*?\ (?:or|and)\ [*]*+\(?[A-Z]\)(?!\**+\ is\ )""",
    re.VERBOSE,
)
# In any language, a short link and another letter that ends the clause: "B o D", "A、C", "la B ou la D".
_LINKED_OPTION = re.compile(
    rf"""(?P<link> \ ?[、，／+]\ ? | ,?\ ?{OR}\ ?(?:[^\W\dA-Z]{{1,10}}\ )? | \ ?[^\W\dA-Z]{{1,5}}\ ? )
    {DRESS}*+ [A-Z] {UNDRESS}*+ (?: \s*+$ | [^\w\s'’-] | [^\x00-\u036f] | \ {OR} )""",
    re.VERBOSE,
)
_PREFERS = re.compile(rf"\b(?:not|over|than|beats|as|is|of|in|for|the)\b|{NOT}")
_SHORT_HEDGE = re.compile(rf"{DRESS}*+[A-Z]\b.{{1,12}}\b[A-Z]\W*+$")
# Not part of a word, a formula or a temperature, and not a word itself, as the A of "A mi juicio" is.
LONE_LETTER = re.compile(
    r"""(?<![0-9A-Za-zÀ-ɏ°'’_\\-]) (?<!\d\ )
    (?! (?:^|(?<=[.!?]\ )|(?<=\n)) [AEIOUY]\ (?!is\b|[a-zà-ɏ]{1,5}\ [A-Z]\b)[a-zà-ɏ] )
    ([A-Z]) (?![0-9A-Za-zÀ-ɏ_+#=]|\ [=+]|[-.]\w|(?<=[CDJLMNS])['’](?:est|[aehio])[a-zé]{2})""",
    re.VERBOSE,
)
_FOREIGN_DENIAL = re.compile(rf"{WRONG}|[?？]", re.IGNORECASE)
_NAME_THEN_LABEL = re.compile(r"\.? [a-z]++,? (?:\(|\(?option )([A-Z])\)?$")  # as in "E. coli (B)"
_LABEL = re.compile(r"(?<![\w)])\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b")
LISTED = re.compile(r"^[-*# ]*+(?:Option )?\(?([A-Z])(?:[.):]\**+ |$)", re.MULTILINE)
_NONE_OF_THEM = re.compile(rf"{DRESS}*+(?:none|neither|either|both)\b", re.IGNORECASE)
DOUBT = re.compile(
    r"""\b(?: not | no | neither | nor | either | or | if | whether | wrong | incorrect | false | \w++['’]t
        | cannot | might | could | may | worst | eliminate | except | anything\ but )\b""",
    re.VERBOSE | re.IGNORECASE,
)
DECISION = re.compile(
    r"""\b(?: I(?:['’]ll|\ will|\ would|['’]d)?\ (?:choose|pick|select|go\ with)
        | (?<!next\ )(?<!second[- ]) (?:correct|right|best|final|closest|my)\ (?:option|choice)(?:\ is:?|:)
        | That\ leaves | (?<!next\ )(?<!second[- ]) (?:most\ \w++|correct|best)\ [a-z\ ]{1,30}?\ is:?
          (?= (?-i: \s*+\*\*\(?[A-Z](?:[.)]|\*\*) | \n++[A-Z][.)]\ (?!.*+\n++B[.)]) | \ [B-H][,.] ) )
        | (?:actually|wait|no|sorry|correction)\W{1,3}it(?:['’]s|\ is|\ should\ be) )
    | 故选 | 正确选项[是为]""",
    re.VERBOSE | re.IGNORECASE,
)
_CALLED_CORRECT = re.compile(
    r"""(?<![\w'’]) ([A-Z]) (?:[)*]*+|\)\ [^*\n]{1,60}\*\*) \ is\ (?:the\ )?(?:correct|right|best|answer)
    (?:\ (?:answer|option|choice|one))? \**+ (?:[.!,]|$|\ because|\ for\ this)
    | \b(?:Option|Choice|Response)\ ([A-Z])\ (?:best\ |is\ the\ most\ (?:accurate|appropriate|likely))
    | ^[-*\ (]*+([A-Z])[.)]\**+\ \**+Correct\b""",
    re.VERBOSE,
)
_CONCLUSION = re.compile(
    r"""(?: \bis | ['’]s | \bmatches | \bcorresponds\ to | ^(?:So|Thus|Therefore),
        | \bis\ [^()]++(?=\() | \bdescribed\ by )
    [\ :*]*+ (?<=[\ *]) \(? (?:option\ |choice\ )? [*(]*+ ([A-Z])
    (?: [)*]*+ \.? \**+ | [.)]\ [^*]++\*\*\.? ) $""",
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(r"""\W*+X\)?\.?["'”]""")  # the reply repeats: finish with "the answer is (X)"


def final_choice(answer: str, *, is_cut: bool = False) -> str | None:
    letter = _given_in(after_retraction(answer).lstrip(",."), is_cut) or _given_in(answer, is_cut)
    return None if letter == UNCLEAR else letter


def _given_in(answer: str, is_cut: bool) -> str | None:
    marks = marks_and_cues(answer, DECISION, Form.STATEMENT)  # such as "I choose" and "wait, it's"
    head, tail = answer.lstrip()[:REACH], answer.rstrip()[-REACH:]
    if is_cut:
        return first_reading(marks, _marked) or _labelled(answer, (0,))
    return (
        first_reading(marks, _marked)
        or _on_the_last_line(tail)
        or _called_correct(tail)
        or _on_the_first_line(head, tail)
        or _concluded(tail)
        or _labelled(answer, (-1, 0))
        or _in_another_language(tail)
    )


def _labelled(answer: str, lines: tuple[int, ...]) -> str | None:
    """As in "Jawaban: B", on one of these lines. The first counts only if no other label has a letter."""
    values = labelled_lines(answer)
    given = {
        number: _marked(Mark(Form.LABEL, 0, value))
        for number, value in values.items()
        if _ONLY_A_LETTER.fullmatch(value) or _WITH_ITS_TEXT.match(value) or _SHORT_HEDGE.match(value)
    }
    letter = next((given[number] for number in lines if number in given), None)
    return letter if -1 in given or len(set(given.values())) == 1 else None


def _in_another_language(tail: str) -> str | None:
    """The one letter of the last sentence that has any, as in "所以應該選 D。"."""
    if not is_foreign(tail):
        return None
    sentences = [part for part in re.split(r"(?<![A-Z])[.!?] |[。！？\n]", tail) if LONE_LETTER.search(part)]
    if not sentences or LISTED.match(sentences[-1]) or _FOREIGN_DENIAL.search(sentences[-1]):
        return None
    letters = set(LONE_LETTER.findall(sentences[-1]))
    is_last = tail.rstrip(" .。!！*").endswith(sentences[-1].rstrip(" .。!！*"))
    is_only = set(LONE_LETTER.findall(tail)) == letters
    return letters.pop() if len(letters) == 1 and (is_last or is_only) else None


def _marked(mark: Mark) -> str | None:
    text = mark.text
    if _PLACEHOLDER.match(text):
        return None
    opening = _OPENING.match(text)
    if opening and not opening["closed"] and (named := _NAME_THEN_LABEL.match(text, opening.end())):
        return None if DOUBT.search(text) else named[1]
    if opening and (_is_an_option(opening) or (opening["letter"] == "A" and _has_a_second(opening))):
        return UNCLEAR if _has_a_second(opening) else opening["letter"].upper()
    if _NONE_OF_THEM.match(text):
        return UNCLEAR
    labels = _labels_in(text)  # as in "the answer is Oslo (B)"
    return labels.pop() if len(labels) == 1 and not DOUBT.search(text) else None


def _has_a_second(opening: re.Match[str]) -> bool:
    text, end = opening.string, opening.end("closed")
    if _SECOND_OPTION.match(text, end):
        return True
    linked = _LINKED_OPTION.match(text, end)
    return linked is not None and not _PREFERS.search(linked["link"])


def _is_an_option(opening: re.Match[str]) -> bool:
    letter, rest = opening["letter"], opening.string[opening.end() :]
    if letter.islower():
        return bool(opening["closed"]) or not rest.strip(" .,")
    return bool(opening["closed"] or letter not in "AI" or _NOT_A_WORD.match(rest))


def _on_the_last_line(tail: str) -> str | None:
    """A lone "B", or "B. Oslo", unless it ends a list of the options."""
    earlier, _, line = tail.rpartition("\n")
    if alone := _ONLY_A_LETTER.fullmatch(line):
        return None if _ONLY_A_LETTER.fullmatch(earlier.rpartition("\n")[2]) else alone["letter"].upper()
    is_the_only_one = earlier.endswith("\n") and not LISTED.search(earlier) and not _labels_in(earlier)
    listed = LISTED.match(line) if is_the_only_one and not DOUBT.search(line) else None
    return listed[1] if listed and listed[1] != "A" else None  # an A may begin a list that was cut off


def _called_correct(tail: str) -> str | None:
    """As in "(A) is wrong. (B) is correct."."""
    praised = {
        "".join(filter(None, found.groups()))
        for sentence in _sentences(tail)
        for found in _CALLED_CORRECT.finditer(sentence)
        if not DOUBT.search(sentence[: found.start()].rpartition(", ")[2])
    }
    return UNCLEAR if len(praised) > 1 else next(iter(praised), None)


def _on_the_first_line(head: str, tail: str) -> str | None:
    """A lone "B", or "B. Oslo", if the rest names other options only to reject them or to list them."""
    line = head.partition("\n")[0]
    opening = _ONLY_A_LETTER.fullmatch(line) or _WITH_ITS_TEXT.match(line)
    if not opening or _has_a_second(opening):
        return None
    if opening["letter"].islower() and len(line) > _SHORT_LINE:  # "(a) …" numbers a part of the question
        return None
    letter = opening["letter"].upper()
    begins_a_list = letter == "A" and {*LISTED.findall(head), *LISTED.findall(tail)} - {"A"}
    rivals = (part for part in _sentences(tail) if _labels_in(part) - {letter} and not DOUBT.search(part))
    return None if begins_a_list or any(rivals) else letter


def _concluded(tail: str) -> str | None:
    """As in "The only one that fits is (B)." or "This matches option B."."""
    sentence = _sentences(tail)[-1].rpartition(", but ")[2]
    ending = _CONCLUSION.search(sentence)
    return ending[1] if ending and not DOUBT.search(sentence) and len(_labels_in(sentence)) < 2 else None


def _labels_in(text: str) -> set[str]:
    return {bracketed or worded for bracketed, worded in _LABEL.findall(text)}


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<!\*[A-Z])[.!?] |\n", text)
