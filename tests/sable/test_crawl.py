"""The crawler of `.ci/check-wheel` notices what it is there for."""

from tests.crawl import Crawl, Page


def test_a_control_counts_as_drawn_twice_only_within_one_toolbar():
    save = '<input type="submit" value="Save">'
    page = Page(
        '<ul class="object-tools"><li><a href="a">Run</a></li><li><a href="a"> Run </a></li></ul>'
        f'<div class="submit-row"><div><button>Preview</button></div>{save}<button>Preview</button></div>'
        f'<div class="submit-row">{save}</div><a href="b">Home</a><a href="b">Home</a>'
    )
    assert page.drawn_twice == ["Run", "Preview"]


def test_a_missing_page_and_a_missing_static_file_are_faults(db, live_server):
    crawl = Crawl(live_server.url)
    crawl.follow("/static/js/verify/button.js", "/static/css/none.css", "/arena/runs/none")
    assert [fault.partition(";")[0] for fault in crawl.faults] == [
        "/static/css/none.css answers 404",
        "/arena/runs/none answers 404",
    ]
    assert crawl.static_files > 2  # the modules that the script imports
