"""Characters that read as plain ones, which models write and word processors put in."""

import re
import unicodedata

LOOKALIKES = {
    "'": "‘’‚‛ʼ´＇′",
    '"': "“”„‟",
    " ": "\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
    "-": "\u2010\u2011\u2012\u2212",
}
PLAIN_FORMS = {other: plain for plain, others in LOOKALIKES.items() for other in others}
UNSEEN = "\u00ad\u200b\u2060\ufeff"  # a soft hyphen, and spaces of no width

_UNSEEN = re.compile(f"[{UNSEEN}]")
_LONG_RUN_OF_SIGNS = re.compile(r"([^\w\s\x00-\x7f]{32})")


def composed(text: str) -> str:
    """With each accent joined to its letter, and with nothing that cannot be seen."""
    # In pieces, since a long run of accents takes the square of its length to put in order.
    pieces = _LONG_RUN_OF_SIGNS.split(_UNSEEN.sub("", text))
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces)


def is_only_typography(text: str) -> bool:
    """Whoever looks for a curly quote, and nothing else, means that very character."""
    return not text.isascii() and all(
        c in PLAIN_FORMS or c in UNSEEN or c in " …" or unicodedata.combining(c) for c in text
    )
