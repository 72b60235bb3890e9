import re
from collections import Counter

from django.urls import URLResolver, get_resolver, resolve

from arena import links
from arena.audit import sources
from tests.needs import ROOT

APPS = ("sable", "catalogue", "receipts", "evals", "arena")
# These address another deployment, or are fixed by docs/formats.md, so this URL table must not move them.
FIXED_PATHS = ("arena/audit/", "arena/links.py", "evals/client/")


def our_patterns(resolver):
    for pattern in resolver.url_patterns:
        if not isinstance(pattern, URLResolver):
            yield pattern
        elif pattern.namespace != "admin":
            yield from our_patterns(pattern)


def test_every_url_has_a_name_of_its_own():
    names = Counter(pattern.name for pattern in our_patterns(get_resolver()))
    assert None not in names
    assert set(names.values()) == {1}


def test_no_template_or_view_spells_out_a_path():
    spelled = re.compile(r"""["']/(v1/\w|portal|arena|receipts|admin)|(href|action)="/|_url( }}|\(\)})/""")
    files = [
        *ROOT.glob("templates/**/*.html"),
        *(path for app in APPS for path in ROOT.glob(f"{app}/**/*.py")),
    ]
    names = [path.relative_to(ROOT).as_posix() for path in files if spelled.search(path.read_text("utf-8"))]
    assert [name for name in names if not name.startswith(FIXED_PATHS)] == []


def test_every_name_in_a_template_is_known():
    used = {
        name
        for path in ROOT.glob("templates/**/*.html")
        for name in re.findall(r"{% (?:url|section_link) '([\w-]+)'", path.read_text("utf-8"))
    }
    assert len(used) > 50
    assert used <= {pattern.name for pattern in our_patterns(get_resolver())}


def test_the_paths_that_the_formats_fix_are_served():
    fixed = {
        sources.CHECKPOINT: "api-log-checkpoint",
        sources.ENTRIES: "api-log-entries",
        sources.PUBKEY: "api-public-keys",
        sources.LEADERBOARD: "api-leaderboard",
        sources.CHALLENGES: "api-challenges",
        sources.RUNS: "api-arena-runs",
        sources.suite_path("sums"): "api-arena-suite",
        links.suite_url("duel"): "api-arena-suite",
        links.run_url("run_1"): "api-arena-run",
    }
    assert {path: resolve(path).url_name for path in fixed} == fixed


def test_a_menu_marks_the_section_of_the_page(portal):
    current = re.findall(r'href="([^"]*)" aria-current', portal.get("/portal/evals/new").content.decode())
    assert current == ["/portal", "/portal/evals"]
