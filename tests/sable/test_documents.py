import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sable.errors import InvalidInput
from sable.limits import MAX_SUITE_BYTES, MAX_TASKS
from sable.reading import documents, yaml_tree
from sable.reading.documents import Number, decode_text, parse_json, parse_yaml, read_file
from sable.reading.fields import is_given

seeded = settings(derandomize=True, deadline=None, database=None)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
trees = st.recursive(
    texts, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3), max_leaves=6
)


def refusal(read, source):
    with pytest.raises(InvalidInput) as raised:
        read(source)
    return raised.value.message


def test_a_byte_order_mark_is_dropped():
    assert decode_text("é".encode("utf-8-sig")) == "é"


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1)])
def test_other_encodings_are_refused_with_the_way_to_save(encoding, line):
    message = refusal(decode_text, "a\ncafé\n".encode(encoding))
    assert message.startswith(f"line {line}: the text is not UTF-8; save it again as UTF-8")


def test_a_markdown_fence_is_named():
    assert "Markdown fence" in refusal(decode_text, b"```yaml\na: b\n```\n")


def test_a_missing_file_is_a_refusal(tmp_path):
    assert "No such file" in refusal(read_file, tmp_path / "absent.yaml")


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_SUITE_BYTES + 1)
    assert "64 MiB" in refusal(read_file, tmp_path / "big.csv")


@pytest.mark.parametrize(
    "written", ["no", "010", "1.10", "12:30", "2024-01-02", "0", "true", "null", "=", "<<"]
)
def test_yaml_scalars_stay_as_written(written):
    assert parse_yaml(f"value: {written}") == {"value": written}


def test_only_an_unquoted_null_is_not_given():
    values = parse_yaml("- null\n- ~\n-\n- 'null'\n- ''\n- !!str null")
    assert [is_given(value) for value in values] == [False, False, False, True, True, True]


def test_json_numbers_stay_as_written():
    numbers = parse_json(f"[1.10, 1e3, -0, {'9' * 5000}]")
    assert numbers == ["1.10", "1e3", "-0", "9" * 5000]
    assert all(isinstance(number, Number) for number in numbers)


@pytest.mark.parametrize("parse", [parse_json, parse_yaml])
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('{"a": [{"b": 1, "b": 2}]}', "a[0].b: this key is given twice"),
        ('{"a": ["x", "y\\u0000"]}', "a[1]: holds a NUL"),
    ],
)
def test_repeated_keys_and_nul_are_refused_by_place(parse, source, message):
    assert refusal(parse, source).startswith(message)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('{"a": "\\ud800"}', "a: holds a lone surrogate (U+D800)"),
        ('{"a": {"\\ud800": 1}}', "a: a key holds a lone surrogate"),
        ('{"a": NaN}', "a: NaN is not valid JSON"),
        ('{\n"a": 1,\n}', "remove the comma"),
        ("// note\n{}", "line 1, column 1: not valid JSON: JSON has no comments"),
        ('{"a": "b', "line 1, column 7: not valid JSON: unterminated string"),
        ("", "empty"),
    ],
)
def test_bad_json_is_refused_with_its_cause(source, message):
    assert message in refusal(parse_json, source)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('a: "\\ud800"', "surrogate"),
        ("a: b\nc: \0", "line 2: holds a NUL"),
        ("a: \x1b[0m", "control character U+001B"),
        ("a:\n\tb: c", "spaces, not tabs"),
        ("a:\u00a0b\nc: d", "no-break space"),
        ('a: "\\d+"', "single quotes"),
        ("a: {{name}}", "starts with {{ in quotes"),
        ("a: *bold*", "in quotes"),
        ("a: &loop [*loop]", "names no anchor"),
        ("a: !!python/name:os.getcwd x", "tag"),
        ("a: b\n---\nc: d", "one YAML document"),
        ("<<: text", "takes a mapping"),
    ],
)
def test_bad_yaml_is_refused_with_its_cause(source, message):
    assert message in refusal(parse_yaml, source)


def test_own_keys_then_earlier_merges_win():
    tree = parse_yaml("- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 0, <<: [*a, *b]}\n---\n")
    assert tree[2] == {"x": "0", "y": "1", "z": "2"}


@pytest.mark.parametrize("parse", [parse_json, parse_yaml])
def test_nesting_stops_at_64_levels(parse):
    assert parse("[" * 64 + "]" * 64)
    assert "64 levels" in refusal(parse, "[" * 65 + "]" * 65)
    assert "64 levels" in refusal(parse, "[" * 100_000)


def test_nesting_is_counted_through_aliases():
    assert "64 levels" in refusal(parse_yaml, f"- &a {'[' * 40}{']' * 40}\n- {'[' * 40}*a{']' * 40}")


@pytest.mark.parametrize(
    ("leaf", "level"), [("x" * 1000, "[{}]"), ("[]", "[{}]"), ("{k: v}", "{{<<: [{}]}}")], ids=range(3)
)
def test_aliases_and_merges_count_as_they_expand(leaf, level):
    lines = [f"- &n{depth + 1} " + level.format(", ".join([f"*n{depth}"] * 10)) for depth in range(12)]
    assert "64 MiB" in refusal(parse_yaml, "\n".join([f"- &n0 {leaf}", *lines]))


def test_json_values_are_counted_outside_strings(monkeypatch):
    monkeypatch.setattr(documents, "MAX_VALUES", 3)
    assert parse_json('["a,\\",b,c,d"]') == ['a,",b,c,d']
    assert "more values" in refusal(parse_json, "[1, 2, 3, 4]")


def test_the_pure_python_yaml_parser_reads_the_same(monkeypatch):
    source = "a: &x [no, 'null', ~]\nb: *x"
    expected = parse_yaml(source)
    monkeypatch.setattr(yaml_tree, "_LOADER", yaml.BaseLoader)
    assert parse_yaml(source) == expected
    assert "surrogate" in refusal(parse_yaml, 'a: "\\ud800"')


@seeded
@given(trees)
def test_written_trees_read_back(tree):
    assert parse_json(json.dumps(tree)) == tree
    assert parse_yaml(yaml.safe_dump([tree])) == [tree]


@seeded
@given(st.text("[]{}:,-&*!|>'\"\\#%<a1 \n\t", max_size=20))
def test_any_text_parses_or_is_refused(source):
    for parse in (parse_json, parse_yaml):
        with suppress(InvalidInput):
            parse(source)


@pytest.mark.parametrize("start", ["", "tasks:\n", "cases:\n", "tests:\n"])
def test_yaml_is_not_read_past_the_limit_on_tasks(start):
    with pytest.raises(InvalidInput, match="more tasks than the limit of 20,000"):
        parse_yaml(start + "- a\n" * (MAX_TASKS + 1) + "- 'a fault that is never reached")


def test_other_yaml_lists_may_be_longer_than_the_limit_on_tasks():
    items = "- a\n" * (MAX_TASKS + 1)
    assert len(parse_yaml(f"models:\n{items}")["models"]) == MAX_TASKS + 1
