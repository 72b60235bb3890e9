"""Money is integer micro-USD. Dollars exist only as text, at the edges."""

import re

from sable.limits import MAX_AMOUNT_MICRO_USD

MICRO = 1_000_000
_DOLLARS = re.compile(r"(?=\.?[0-9])([0-9]{0,16})(?:\.([0-9]{0,6})0*)?")


def parse_usd(text: str) -> int:
    """Takes `1.5` or `$1.5`. Raises ValueError, with the cause, unless it is whole micro-USD from zero up."""
    written = text.strip().removeprefix("$").lstrip()
    if "," in written:  # 1,500 is a thousand times more in one country than in the next
        raise ValueError(
            "has a comma, which could group thousands or mark decimals; "
            "write dollars as a plain number, such as 1000 or 1.5"
        )
    match = _DOLLARS.fullmatch(written)
    if not match:
        raise ValueError("write dollars as a plain number from 0 up with at most six decimals, such as 0.25")
    micro_usd = int(match[1] or 0) * MICRO + int((match[2] or "").ljust(6, "0"))
    if micro_usd > MAX_AMOUNT_MICRO_USD:
        raise ValueError(f"the most that Sable counts is {format_usd(MAX_AMOUNT_MICRO_USD)}")
    return micro_usd


def plain_usd(micro_usd: int) -> str:
    """The exact amount as `parse_usd` reads it, with at least two decimals."""
    dollars, fraction = divmod(abs(micro_usd), MICRO)
    decimals = f"{fraction:06d}".rstrip("0").ljust(2, "0")
    return f"{'-' * (micro_usd < 0)}{dollars}.{decimals}"


def format_usd(micro_usd: int) -> str:
    return f"{'-' * (micro_usd < 0)}${plain_usd(abs(micro_usd))}"


def column_usd(micro_usd: int) -> str:
    """With all six decimals, so that the amounts of a column line up."""
    dollars, fraction = divmod(abs(micro_usd), MICRO)
    return f"{'-' * (micro_usd < 0)}${dollars}.{fraction:06d}"
