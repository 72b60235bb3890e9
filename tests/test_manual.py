"""The manual's links, anchors and source paths all lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.needs import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE_FOLDERS = "sable|catalogue|receipts|evals|arena|templates|static|tests|docs|[.]ci"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose_of(page: Path) -> str:
    """Without its code blocks, where `#` starts a comment and a path may be the reader's own."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link: str, page: Path) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose_of(page)))
    assert [link for link in links if not leads_somewhere(link, page)] == []


@each_page
def test_every_source_path_exists(page):
    code = " ".join(re.findall(r"`([^`]*)`", prose_of(page)))
    paths = re.findall(rf"(?<!\S)(?:{SOURCE_FOLDERS})/[\w./-]*", code)
    # `sable/bundled/` exists only in a wheel.
    assert [path for path in paths if path != "sable/bundled/" and not (ROOT / path).exists()] == []
