"""Whether a reply gives a short answer, in whatever sentence."""

import re


def gives_answer(answer: str, accepted: str | tuple[str, ...]) -> bool:
    words = " ".join(re.findall(r"\w+", answer.casefold()))
    texts = (accepted,) if isinstance(accepted, str) else accepted
    return any(f" {' '.join(text.casefold().split())} " in f" {words} " for text in texts)
