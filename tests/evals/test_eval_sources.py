"""Which files share a history and its labels, on a server and with none."""

import json
import shutil
from pathlib import Path

import pytest

from evals.client.sources import Source
from evals.models import Suite
from tests.evals.commands import either_way, no_server  # noqa: F401
from tests.factories import sums

# ruff: noqa: F811


def project(folder, numbers=range(3), origin=None, name=None):
    (folder := Path(folder)).mkdir(exist_ok=True)
    if origin:
        (folder / ".git").mkdir()
        (folder / ".git" / "config").write_text(
            f'[core]\n\tbare = false\n[remote "origin"]\n\turl = {origin}\n'
        )
    if name:
        file, text = "evals.json", json.dumps({"name": name, "cases": [sums(9)[n] for n in numbers]})
    else:
        file, text = (
            "cases.csv",
            "question,number\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in numbers),
        )
    (folder / file).write_text(text)
    return folder / file


@pytest.fixture
def share(either_way):
    """Whether the second file finds the label and the history of the first."""

    def run(first, second, between=lambda: None):
        [earlier] = json.loads(either_way(first, "--label", "main", "--json").out)["runs"]
        between()
        gated = either_way(second, "--baseline", "main", "--dry-run")
        [later] = json.loads(either_way(second, "--json").out)["runs"]
        has_history = later["baseline_run_id"] == earlier["run_id"]
        assert ("is no file, run id or label" not in gated.err) == has_history
        return has_history

    return run


def test_two_projects_files_of_one_name_each_keep_their_own_label(either_way, engine, monkeypatch):
    project("a"), project("b")
    codes = []
    for folder, reply, flags in (
        ("a", engine.reply, ["--label", "main"]),
        ("../b", "no", ["--fail-on-regression"]),
        ("../b", "no", ["--label", "main", "--min-pass-rate", "0"]),
        ("../b", "no", ["--baseline", "main"]),
        ("../a", "no", ["--baseline", "main"]),
        ("../a", "no", ["--fail-on-regression"]),
    ):
        monkeypatch.chdir(folder)
        engine.reply = reply
        codes.append(either_way("cases.csv", *flags).code)
    assert codes == [0, 2, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("first", "second", "is_shared"),
    [
        ({"origin": "git@example.org:a/shop.git"}, {"origin": "https://ci:pw@example.org/A/shop/"}, True),
        (
            {"origin": "git@example.org:a/shop"},
            {"origin": "ssh://example.org:22/a/shop", "numbers": [7]},
            True,
        ),
        (
            {"origin": "git@example.org:a/shop", "name": "x"},
            {"origin": "example.org:a/bank", "name": "x"},
            False,
        ),
        ({"name": "smoke"}, {"name": "smoke", "numbers": [5, 6]}, False),
        ({"name": "smoke"}, {"name": "smoke", "numbers": [0, 1, 6]}, False),
        ({"name": "smoke"}, {"name": "smoke"}, False),
        ({"origin": "example.org:a/shop", "name": "x"}, {"name": "x", "numbers": [5, 6]}, False),
        ({"origin": "example.org:a/shop"}, {}, False),
    ],
)
def test_a_file_is_known_by_its_repository_or_else_by_its_path(share, first, second, is_shared):
    assert share(project("a", **first), project("b", **second)) == is_shared
    assert not Suite.objects.filter(source__contains="pw@").exists()


@pytest.mark.parametrize(("numbers", "is_shared"), [([0, 1, 5], True), ([0, 5, 6], False)])
def test_a_file_that_moved_is_known_by_its_cases(share, numbers, is_shared):
    assert share(project("a"), project("b", numbers), lambda: shutil.rmtree("a")) == is_shared


@pytest.mark.parametrize("other", ["a/copy.json", "a/sub/evals.json"])
@pytest.mark.parametrize("is_moved", [True, False])
def test_within_a_repository_a_history_follows_a_move_and_not_a_copy(share, other, is_moved):
    first = project("a", origin="example.org:a/shop", name="chat")
    Path("a/sub").mkdir()
    assert share(first, other, lambda: (shutil.move if is_moved else shutil.copy)(first, other)) == is_moved


def test_a_suite_file_does_not_share_with_its_own_data_file(share):
    data = project("a")
    Path("a/cases.yaml").write_text("data: cases.csv\nsystem: Add.\n")
    assert not share(data, "a/cases.yaml")


def test_two_repositories_whose_origins_are_on_this_machine_do_not_share(share):
    for name in "ab":
        Path(f"{name}-origin.git").mkdir()
        Path(f"{name}-origin.git/HEAD").touch()
    assert not share(project("a", origin="../a-origin.git"), project("b", origin="../b-origin.git"))


def test_a_history_goes_on_in_a_folder_that_becomes_a_repository_and_in_a_clone_of_that(share):
    assert share(project("a"), "a/cases.csv", lambda: project("a", origin="example.org:a/shop"))
    assert share("a/cases.csv", project("b", origin="../a"))


def test_a_name_alone_does_not_take_a_suite_that_has_no_source(share):
    first, second = project("a", name="smoke"), project("b", [5, 6], name="smoke")
    assert not share(first, second, lambda: Suite.objects.update(source=""))
    assert Suite.objects.get(source="").current.total == 3


def test_the_refusal_of_a_renamed_file_says_how_to_keep_its_history(either_way):
    either_way(project("a"), "--label", "main")
    Path("a/cases.csv").rename("a/sums.csv")
    Path("a/sums.yaml").write_text("name: cases\ndata: sums.csv\n")
    for gate in (["--baseline", "main"], ["--fail-on-regression"]):
        assert "`name: OLD_NAME`" in either_way("a/sums.csv", *gate).err
        assert either_way("a/sums.yaml", *gate).code == 0


def test_a_suite_from_before_sources_were_kept_goes_to_the_file_that_has_its_cases(share, either_way):
    def upgrade_then_run_another_project():
        Suite.objects.update(source="")
        either_way(project("b", [5, 6]), "--label", "main")

    assert share(project("a"), project("a").resolve(), upgrade_then_run_another_project)
    assert sorted(Suite.objects.values_list("source", flat=True)) == [
        str(Path(folder, "cases.csv").resolve()) for folder in "ab"
    ]


def test_a_worktree_is_its_repository(tmp_path):
    main, other = project(tmp_path / "main", origin="../upstream.git"), project(tmp_path / "other")
    (own := tmp_path / "main/.git/worktrees/other").mkdir(parents=True)
    (own / "commondir").write_text("../..\n")
    (other.parent / ".git").write_text(f"gitdir: {own}\n")
    sources = {str(Source.of(file)) for file in (main, other)}
    assert sources == {f"{tmp_path}/upstream/cases.csv"}
