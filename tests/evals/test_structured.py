import json
import random
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import jsonschema_rs
import pytest

from evals.scoring.answers import Answer, Question, ToolCall
from evals.scoring.calls import unmet_calls
from evals.scoring.json_text import is_json
from evals.scoring.structured import (
    CALL,
    OPTIONAL_SCHEMA,
    SCHEMA,
    call_in_words,
    contains_json,
    fits_schema,
    schema_in_words,
)
from evals.scoring.structured.intent import as_meant
from sable.reading.documents import parse_yaml
from sable.reading.fields import Null

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"
ROOT = {"$ref": "#"}
read_schema, read_optional_schema, read_call = SCHEMA.read, OPTIONAL_SCHEMA.read, CALL.read

ORDER = {"type": "object", "properties": {"order": {"const": 12}}, "required": ["order"]}
ZOD_EMAIL = (
    r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"
)
PYDANTIC_DECIMAL = r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"


def has_call(calls, stored):
    return not unmet_calls(Answer("", tuple(calls), question=Question(other_calls=True)), {0: stored})


def fits(value, schema):
    return fits_schema(json.dumps(value), read_schema(schema))


def chain(length, link, last=True):
    links = {f"d{index}": link({"$ref": f"#/$defs/d{index + 1}"}) for index in range(length)}
    return {"$ref": "#/$defs/d0", "$defs": {**links, f"d{length}": last}}


def nested(depth, wrap, value):
    for _ in range(depth):
        value = wrap(value)
    return value


def test_a_schema_is_stored_alike_from_a_mapping_from_text_and_from_itself():
    written = "type: object\nproperties: {order: {const: 12}}\nrequired: [order]"
    stored = '{"type":"object","properties":{"order":{"const":12}},"required":["order"]}'
    for value in (ORDER, written, parse_yaml(written), json.dumps(ORDER, indent=2), stored):
        assert read_schema(value) == stored
    assert [read_schema(value) for value in ({}, "{}", True, "true")] == ["{}", "{}", "true", "true"]


def test_only_an_optional_schema_may_be_left_out():
    for nothing in (None, Null("null"), ""):
        assert read_optional_schema(nothing) == ""
        with pytest.raises(ValueError, match="is required"):
            read_schema(nothing)
    assert read_optional_schema({}) == "{}"


REFUSALS = [
    ("{order: 12}", "write {type: object, properties: {order: {const: 12}}, required: [order]}"),
    ({"title": "Dune", "year": 1965}, "all would pass"),
    ({"format": "pdf"}, "all would pass"),
    ({"name": "order", "strict": True, "schema": ORDER}, "give only what is under schema"),
    ({"$defs": {"Order": ORDER}}, "name the definition to use"),
    ({"properties": {"order": 12}}, "at properties.order: expected a schema, such as {type: string} or {c"),
    ({"items": {"order": 12}}, "at items: has no keyword"),
    ({"anyOf": [{"type": "str"}]}, "at anyOf[0].type: expected object, array"),
    ("type: null", '"null" in quotes'),
    ({"type": "string", "min_length": 1}, "write minLength"),
    ({"type": "object", "requierd": ["a"]}, "write required"),
    ({"properties": {"a": {"required": True}}}, "at properties.a.required: expected a list of names"),
    ({"multipleOf": 0}, "a number above 0"),
    ({"enum": []}, "one or more values"),
    ([ORDER], "found a list"),
    (False, "no answer could pass"),
    ('{"type": ', "not valid JSON"),
    ({"description": "x" * 300_000}, "the limit is 256 KiB"),
    ({"$ref": "#/$defs/Order"}, "has nothing at"),
    ({"$ref": "#order"}, "expected a place in this schema"),
    ({"$dynamicRef": "#node"}, "use $ref"),
    ({"items": {"$id": "inner", "items": ROOT}}, "inner $id"),
    (ROOT, "refers to itself"),
    ({"anyOf": [{"type": "null"}, {"not": ROOT}]}, "refers to itself"),
    (chain(500, lambda link: link), "chained more than 32 deep"),
    (chain(14, lambda link: {"allOf": [link, link]}), "references multiply"),
    (chain(14, lambda link: {"if": link, "then": link}), "references multiply"),
    (nested(25, lambda inner: {"allOf": [inner], "unevaluatedItems": False}, True), "references multiply"),
    ({"allOf": [{"unevaluatedItems": False, "$ref": "#/a"}] * 50, "a": {"anyOf": [{}] * 99}}, "multiply"),
    ({"prefixItems": [{"unevaluatedItems": False, "$ref": "#/a"}] * 50, "a": {"anyOf": [{}] * 99}}, "cover"),
    ({"prefixItems": [{}] * 5000}, "more than 5,000 parts"),
    ({"pattern": r"(a)\1"}, "at pattern: cannot be matched in linear time"),
    ({"pattern": "a(?=b)"}, "linear time"),
    ({"pattern": "^(?!a)b|c"}, "linear time"),
    ({"patternProperties": {"(": {}}}, "at patternProperties: not a valid pattern"),
    ({"pattern": "(?x)a{1 000}"}, "not a valid pattern"),
    ({"pattern": "([[a])]){1000}"}, "not a valid pattern"),
    ({"pattern": "\bword"}, "backspace"),
    ({"pattern": "(a{1000}){1000}"}, "too large"),
    ({"pattern": r"\S" * 400}, "too large"),
    ({"pattern": "(?i)" + "[ -\U0010ffff]" * 150}, "too large"),
    ({"pattern": "a" * 1001}, "the limit for a pattern is 1,000"),
    ({"anyOf": [{"pattern": rf"\p{{L}}{{50}}{index}"} for index in range(9)]}, "too large"),
    ({"anyOf": [{"pattern": f"a{index}"} for index in range(101)]}, "more than 100 different patterns"),
]


@pytest.mark.parametrize(("schema", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_refusal_gives_the_place_and_the_cause(schema, cause):
    with pytest.raises(ValueError, match=r".") as refusal:
        read_schema(schema)
    assert cause in str(refusal.value)


def test_no_address_in_a_schema_is_fetched_or_opened(tmp_path):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    file = tmp_path / "schema.json"
    file.write_text("false")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            for address in (f"http://127.0.0.1:{server.server_port}/schema.json", file.as_uri()):
                for schema in (
                    {"$ref": address},
                    {"$id": address, "$ref": "other.json"},
                    {"$dynamicRef": address},
                    {"$recursiveRef": address},
                ):
                    with pytest.raises(ValueError, match=r"nothing is fetched|not supported"):
                        read_schema(schema)
                assert fits([1], {"$schema": address, "items": {"$schema": address, "$id": address}})
                assert fits([[]], {"$id": address, "items": {"$ref": address + "#"}})
                assert fits(1, {"type": "integer", "$defs": {"unused": {"$ref": address}}})
                assert fits({"$ref": address}, {"const": {"$ref": address}})
        finally:
            server.shutdown()
    assert requests == []


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        (' {"order": 12}\n', True),
        ('{"order": 12.0}', True),
        ('\n```json\n{"order": 12}\n```\n', True),
        ('```JSON\r\n{"order": 12, "note": "```"}\r\n```', True),
        ('```{"order": 12}```', True),
        ('{"order": 13}', False),
        ('Here:\n```json\n{"order": 12}\n```', False),
        ('```json\n{"order": 12}\n```\nDone.', False),
        ('```json\n{"order": 12}\n```\n```json\n{"order": 12}\n```', False),
        ('```python\n{"order": 12}\n```', False),
        ('```json\n{"order": 12}', False),
        ('{"order": 12, "total": NaN}', False),
        ("```", False),
        ("", False),
    ],
)
def test_an_answer_is_json_bare_or_in_one_fence(answer, passes):
    assert fits_schema(answer, read_schema(ORDER)) is passes


@pytest.mark.parametrize("depth", [63, 64, 65, 5000])
def test_the_depth_limit_is_that_of_is_json(depth):
    answer = "[" * depth + "]" * depth
    assert fits_schema(answer, read_schema({"items": ROOT})) is is_json(answer, "") is (depth <= 64)
    only_deepest = read_schema(chain(64, lambda link: {"minItems": 1, "items": link}))
    assert contains_json(answer, only_deepest) is False
    assert contains_json(answer, read_schema({"type": "array"})) is True


@pytest.mark.parametrize(
    ("answer", "schema", "passes"),
    [
        ("9" * 5000, {"type": "integer", "minimum": 1e300}, True),
        ("1e999", {"maximum": 100}, False),
        ("-1e999999999999", {"type": "number", "maximum": 0}, True),
        ("1e-999", {"multipleOf": 1e-308}, True),
        ("19.99", {"multipleOf": 0.01}, True),
        ("9007199254740993", {"const": 9007199254740992}, False),
        ("true", {"enum": [1]}, False),
        ('"1"', {"const": 1}, False),
        ('[{"a": 1, "b": 2}, {"b": 2.0, "a": 1}]', {"uniqueItems": True}, False),
        ('[1, true, "1", [1], "[1]"]', {"uniqueItems": True}, True),
        (r'{"\ud800": "a\udc00"}', {"additionalProperties": {"pattern": "^a.$"}}, True),
        ('"\ud800"', {"minLength": 2}, False),
        (r'"\ud83d\ude00"', {"const": "😀"}, True),
        (r'"\u0000"', {"maxLength": 1}, True),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_odd_numbers_and_characters_get_the_right_verdict(answer, schema, passes):
    assert fits_schema(answer, read_schema(schema)) is passes


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        ({"$schema": DRAFT_4, "minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"$schema": DRAFT_4, "maximum": 0, "exclusiveMaximum": False}, 0, 1),
        ({"$schema": DRAFT_7, "items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"dependencies": {"a": ["b"], "c": {"maxProperties": 1}}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"dependencies": {"a": ["b"], "c": {"maxProperties": 1}}}, {"c": 1}, {"c": 1, "d": 1}),
        (
            {"$schema": DRAFT_7, "$ref": "#/definitions/a", "maximum": 0, "definitions": {"a": {"const": 1}}},
            1,
            0,
        ),
        ({"$ref": "#/$defs/a~1b%20c", "maximum": 0, "$defs": {"a/b c": {"type": "integer"}}}, 0, 1),
        ({"prefixItems": [{"type": "string"}, {"$ref": "#/prefixItems/0"}]}, ["a", "b"], ["a", 1]),
        (
            {"properties": {"$ref": {"const": 1}, "gate": {"title": "Any", "unit": "kg"}}},
            {"$ref": 1},
            {"$ref": 2},
        ),
        ({"patternProperties": {"(a)": {"minimum": 1}, "(?:a)": {"maximum": 1}}}, {"a": 1}, {"a": 0}),
        ({"type": "string", "pattern": ZOD_EMAIL}, "a.b@example.com", "a..b@example.com"),
        ({"pattern": PYDANTIC_DECIMAL}, "-1.50", "-."),
        ({"type": ["number", "string"], "pattern": PYDANTIC_DECIMAL}, 1.5, "x"),
        ({"pattern": r"^(?=.*\d)(?=.*(a|b))\w{3}$"}, "a1c", "abc"),
        ({"items": {"pattern": "^.{1,1000}$"}}, ["é" * 1000] * 50, ["é" * 1001]),
    ],
)
def test_what_generators_and_older_drafts_write_is_understood(schema, right, wrong):
    assert fits(right, schema)
    assert not fits(wrong, schema)


@pytest.mark.parametrize("draft", [DRAFT_4, DRAFT_7, DRAFT_2020])
def test_the_same_formats_are_asserted_under_every_draft(draft):
    for name, right in {"date": "2024-02-29", "uuid": "00000000-0000-4000-8000-000000000000"}.items():
        assert fits(right, {"$schema": draft, "format": name})
        assert not fits("2023-02-29", {"$schema": draft, "format": name})
    assert fits("(", {"$schema": draft, "type": "string", "format": "regex"})


def test_a_recursive_union_of_many_kinds_is_checked_to_full_depth():
    union = {"anyOf": [*({"$ref": f"#/$defs/op{kind}"} for kind in range(20)), {"type": "integer"}]}
    kinds = {
        f"op{kind}": {"type": "object", "properties": {"left": union, "op": {"const": f"op{kind}"}}}
        for kind in range(20)
    }
    for leaf, passes in ((1, True), ("one", False)):
        tree = nested(60, lambda inner: {"left": inner, "op": "op19"}, leaf)
        assert fits(tree, {**union, "$defs": kinds}) is passes


def test_a_check_that_spends_its_allowance_fails_even_under_not():
    doubling = chain(50, lambda link: {"allOf": [{"items": link}, {"items": link}]})
    negated = {"not": {"$ref": "#/$defs/d0"}, "$defs": doubling["$defs"]}
    assert fits(nested(8, lambda inner: [inner], []), doubling)
    for schema in (doubling, negated):
        assert not fits(nested(50, lambda inner: [inner], []), schema)
    assert not fits("a" * 100_000 + "c", {"pattern": "[ab]*a[ab]{2000}c"})


def test_large_answers_of_an_ordinary_kind_are_within_the_allowance():
    schema = {"uniqueItems": True, "items": {"properties": {"id": {"enum": list(range(20_000))}}}}
    assert fits([{"id": index} for index in range(20_000)], schema)
    assert fits([10**30 + index for index in range(20_000)], {"uniqueItems": True})


def test_threads_do_not_share_an_allowance():
    schema = chain(50, lambda link: {"allOf": [{"items": link}, {"items": link}]})
    values = [nested(depth, lambda inner: [inner], []) for depth in (50, 12, 12, 12) * 2]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda value: fits(value, schema), values)) == [False, True, True, True] * 2


def random_value(rng, depth=3):
    kind = rng.randrange(3) if depth else 0
    if kind == 1:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    if kind == 2:
        return {name: random_value(rng, depth - 1) for name in rng.sample("abc", rng.randrange(3))}
    return rng.choice([0, 1, 1.0, 2.5, True, None, "a", "ab", ""])


def random_schema(rng, depth=3):
    def inner():
        return random_schema(rng, depth - 1) if depth and rng.random() < 0.8 else rng.random() < 0.7

    makers = {
        "type": lambda: rng.sample(["object", "array", "string", "integer", "null"], 3),
        "enum": lambda: [random_value(rng, 1) for _ in range(6)],
        "const": lambda: random_value(rng, 0),
        "required": lambda: [rng.choice("abc")],
        "pattern": lambda: rng.choice(["^(a)$", "b+", "^(?!ab)a?"]),
        "uniqueItems": lambda: True,
        "$ref": lambda: "#/$defs/shared",
        **dict.fromkeys(["minimum", "minItems", "maxLength", "maxContains"], lambda: 1),
        **dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], lambda: [inner(), inner()]),
        **dict.fromkeys(["not", "if", "then", "else", "contains", "propertyNames"], inner),
        **dict.fromkeys(["additionalProperties", "unevaluatedProperties", "unevaluatedItems"], inner),
        **dict.fromkeys(["properties", "patternProperties", "dependentSchemas"], lambda: {"a": inner()}),
        "items": lambda: rng.choice([ROOT, inner()]),
    }
    return {keyword: makers[keyword]() for keyword in rng.sample(list(makers), rng.randint(1, 4))}


def test_verdicts_are_those_of_the_library_on_the_schema_as_meant():
    rng = random.Random(1)
    for _ in range(300):
        schema = {**random_schema(rng), "$defs": {"shared": {"properties": {"b": {"enum": [1, "a"]}}}}}
        stored, plain = (
            read_schema(schema),
            jsonschema_rs.Draft202012Validator(as_meant(schema, requires_listed=False)),
        )
        assert read_schema(stored) == stored
        assert 0 < len(schema_in_words(stored)) <= 200
        for value in (random_value(rng) for _ in range(20)):
            assert fits_schema(json.dumps(value), stored) is plain.is_valid(value), (schema, value)


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ('Sure: {"order": 12}. Anything else?', True),
        ('See [1].\n```json\n{"order": 11}\n```\n```\n{"order": 12}\n```', True),
        ('{"calls": [{"order": 12}]}', False),
        ('{"calls": [{"order": 12}, {"ord', False),
        ('[{"order": 12},]', True),
        ('{"note": "unclosed {"order": 12}', True),
        ('{"note": "}]\\"", "order": 12}', True),
        ('[NaN, {"order": 12}]', True),
        ('{"a":' * 5000 + '{"order": 12}', False),
        ("a[i] = {x} [link](to) " * 20_000 + '{"order": 12}', True),
        ('{"order": 12, "total": Infinity}', False),
        ('{"order": 12]', False),
        ("{order: 12}", False),
        (json.dumps({"quoted": '{"order": 12}'}), False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_json_is_found_among_prose_inside_json_and_after_broken_json(answer, passes):
    assert contains_json(answer, read_schema(ORDER)) is passes


def test_with_no_schema_any_object_or_array_will_do():
    rng = random.Random(2)
    for _ in range(3000):
        answer = "".join(rng.choices([*'[]{}",:1 \\x\n', '"a":', "null"], k=rng.randrange(12)))
        if re.search(r'[{,]\s*"[^"]*"\s*:', answer):
            continue  # what follows may be a member of a broken object
        starts = [start for start, char in enumerate(answer) if char in "[{"]
        pieces = (answer[start : end + 1] for start in starts for end in range(start, len(answer)))
        assert contains_json(answer, "") is any(is_json(piece, "") for piece in pieces), answer


@pytest.mark.parametrize("unit", ["[", '{"a":', "[]", "[1,]"])
def test_the_search_gives_up_in_a_flood_of_brackets(unit):
    assert not contains_json(unit * 400_000 + '{"order": 12}', read_schema(ORDER))
    assert contains_json('{"order": 12}' + unit * 400_000, read_schema(ORDER))


def test_a_call_is_a_name_with_an_optional_schema():
    for value in ("refund", " refund\n", "{name: refund}", {"name": "refund", "arguments": None}):
        assert read_call(value) == '{"name":"refund"}'
    stored = read_call({"arguments": ORDER, "name": "refund"})
    assert json.loads(stored) == {"name": "refund", "arguments": ORDER}
    assert read_call(stored) == read_call({"name": "refund", "arguments": json.dumps(ORDER)}) == stored


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "expected a tool's name"),
        ("refund(12)", "expected a tool's name"),
        ({"arguments": {}}, "found nothing for the name"),
        ({"name": "refund", "args": {}}, "unknown key 'args'"),
        ("{name: refund, arguments: {order: 12}}", "arguments: has no keyword.*order: {const: 12}"),
    ],
)
def test_a_wrong_call_is_refused(value, cause):
    with pytest.raises(ValueError, match=cause):
        read_call(value)


def test_one_call_must_have_both_the_name_and_the_arguments():
    stored = read_call({"name": "refund", "arguments": ORDER})
    others = [ToolCall("find", '{"order": 12}'), ToolCall("refund", '{"order": 1}')]
    assert not has_call([], stored)
    assert not has_call(others, stored)
    assert has_call([*others, ToolCall("refund", '{"order": 12}')], stored)
    assert has_call(others, read_call("refund"))


@pytest.mark.parametrize("arguments", ["", "{", "[]", "12", "null", '{"a": NaN}', "```\n{}\n```", "[" * 5000])
def test_arguments_that_are_no_json_object_fail_even_with_no_schema(arguments):
    assert not has_call([ToolCall("refund", arguments)], read_call("refund"))


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ("", "a JSON object or array"),
        ("{}", "any JSON"),
        (
            "{properties: {status: {enum: [open, closed]}, total: {type: number, minimum: 0}},"
            " required: [status, total]}",
            'a JSON object with status ("open" or "closed") and total (a number, at least 0)',
        ),
        (
            "{properties: {day: {type: string, format: date}}, required: [id], additionalProperties: false}",
            "a JSON object with only id and day (optional, text, in date format)",
        ),
        (
            "{type: array, minItems: 1, items: {$ref: '#/$defs/a'}, $defs: {a: {type: [integer, 'null']}}}",
            "a JSON array (each item a whole number or null), at least 1 item",
        ),
        ("{type: object, minProperties: 2}", "a JSON object, …"),
        ({"enum": list(range(20))}, "0, 1, 2, 3, 4, 5, 6, 7, …"),
        ({"const": "x" * 500}, '"' + "x" * 198 + "…"),
        ({"type": "string", "pattern": "\x1b"}, r"a JSON string, matching /\x1b/"),
    ],
)
def test_a_schema_is_told_in_a_few_words(schema, words):
    assert schema_in_words(read_optional_schema(schema)) == words


def test_a_call_is_told_in_a_few_words():
    def words(arguments):
        return call_in_words(read_call({"name": "refund", "arguments": arguments})).removesuffix(
            ", and no stray call"
        )

    assert words(None) == words({}) == words({"type": "object"}) == "a call of refund"
    assert words(ORDER) == "a call of refund with order (12)"
    assert words({"not": ORDER}) == "a call of refund with arguments that fit the schema"


def test_the_library_is_not_imported_until_a_schema_is_read():
    code = "import sys, evals.scoring.structured; sys.exit('jsonschema_rs' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        ({"propertes": {"a": {"type": "string"}}}, "write properties"),
        ({"require": ["a"]}, "write required"),
        ({"enums": ["a"]}, "write enum"),
        ({"order": {"const": 12}}, "a property goes under properties"),
    ],
)
def test_a_slip_beside_a_real_keyword_is_refused(slip, advice):
    with pytest.raises(ValueError, match=advice):
        read_schema({"type": "object"} | slip)


def test_openapis_nullable_allows_null():
    schema = read_schema({"type": "string", "nullable": True})
    assert [fits_schema(answer, schema) for answer in ("null", '"a"', "1")] == [True, True, False]
