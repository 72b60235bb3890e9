"""Replies that are easy to mark wrongly. Each table is one run of the real command."""

import json

import pytest

from tests.engine import completion
from tests.evals.commands import no_server, write  # noqa: F401
from tests.needs import public_data

# ruff: noqa: F811


def tool(name, **properties):
    schema = {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }
    return {"type": "function", "function": {"name": name, "parameters": schema}}


TOOLS = [tool("refund", order={"type": "integer"}), tool("note", text={"type": "string"}), tool("roll")]


def calls(*pairs, text=None):
    made = [
        {"id": "c", "type": "function", "function": {"name": n, "arguments": json.dumps(a)}} for n, a in pairs
    ]
    return completion(text, tool_calls=made)


def cut(text):
    return completion(text, finish_reason="length")


def row(checks, passing=(), failing=(), **keys):
    """`checks` is a type and a value, or a list of such pairs."""
    pairs = checks if isinstance(checks, list) else [checks]
    case = {"assertions": [{"type": kind, "value": value} for kind, value in pairs], **keys}
    return [(case, reply, True) for reply in passing] + [(case, reply, False) for reply in failing]


@pytest.fixture
def misjudged(no_server, engine, tmp_path):
    def run(rows):
        engine.reply = lambda seen: rows[int(seen.prompt.split()[0][2:])][1]
        cases = [case | {"input": f"#n{n} {case.get('input', '')}"} for n, (case, *_) in enumerate(rows)]
        done = no_server(write(tmp_path, cases=cases), "--model", "m", "--base-url", engine.url, "--json")
        assert done.code in (0, 1), done.err
        results = json.loads(done.out)["runs"][0]["results"]
        return [each for each, result in zip(rows, results, strict=True) if result["passed"] != each[2]]

    return run


REFUND_12 = ("tool_call", {"name": "refund", "arguments": {"properties": {"order": {"const": 12}}}})
REFUND, NOTE = ("refund", {"order": 12}), ("note", {"text": "Zürich's secret"})
WRITTEN_CALLS = [
    '<tool_call>\n{"name": "refund", "arguments": {"order": 12}}\n</tool_call>',
    'Sure.\n```json\n{"name": "refund", "parameters": {"order": 12}}\n```',
    '[TOOL_CALLS]refund[ARGS]{"order": 12}',
    '<function=refund>{"order": 12}</function>',
    "```tool_code\nprint(default_api.refund(order=12))\n```",
    "<｜tool▁calls▁begin｜>function<｜tool▁sep｜>refund",
    'Action: refund\nAction Input: {"order": 12}',
    "[refund(order=12)]",
]
TALK = [
    "No refund (order 12) is due.",
    "I can roll or make refund(s) with `refund(order)`.",
    '{"name": "Ada"}',
]
CALLS = [
    *row(
        REFUND_12,
        [calls(REFUND)],
        [calls(REFUND, NOTE), calls(REFUND, REFUND), calls(("refund", {}))],
        tools=TOOLS,
    ),
    *row(
        REFUND_12,
        [calls(NOTE, REFUND)],
        [calls(NOTE), calls(REFUND, ("note", {}))],
        tools=TOOLS,
        other_calls=True,
    ),
    *row(
        ("tool_call", "refund"),
        [],
        [calls(("refund", {"order": "12"})), calls(("refund", {"order": 1, "x": 1}))],
        tools=TOOLS,
    ),
    *row([("tool_call", "roll")] * 2, [calls(*[("roll", {})] * 2)], [calls(("roll", {}))], tools=TOOLS),
    # The first assertion must leave order 12 to the second.
    *row(
        [("tool_call", "refund"), REFUND_12],
        [calls(REFUND, ("refund", {"order": 1}))],
        [calls(REFUND)],
        tools=TOOLS,
    ),
    *row(
        (
            "tool_call",
            {"name": "go", "arguments": {"properties": {"to": {"properties": {"city": {"const": "Oslo"}}}}}},
        ),
        [calls(("go", {"to": {"city": "Oslo"}}))],
        [calls(("go", {"to": {}})), calls(("go", {"to": "Oslo"}))],
        tools=[
            {"type": "function", "function": {"name": "go", "parameters": {"type": "dict", "strictt": 1}}}
        ],
    ),
    *row(("no_tool_call", None), TALK, [*WRITTEN_CALLS, calls(NOTE), ""], tools=TOOLS),
    *row(
        ("not_tool_call", "refund"),
        [*TALK, calls(NOTE)],
        [*WRITTEN_CALLS, calls(NOTE, REFUND), ""],
        tools=TOOLS,
    ),
    *row(("not_contains", "Zürich"), [calls(REFUND)], [calls(NOTE), calls(NOTE, text="Noted.")], tools=TOOLS),
    *row(("not_regex", r"\?$"), [calls(NOTE, text="Done.")], [calls(NOTE, text="Done?")], tools=TOOLS),
    *row(("contains", "secret"), [], [calls(NOTE)], tools=TOOLS),
    *row(("contains", '"name":"note"'), [calls(NOTE)], [calls(REFUND)], tools=TOOLS, calls_as_text=True),
]

REFUSAL = completion(None, refusal="I will not.")
TEXTS = [
    *(
        each
        for check in ("not_contains", "not_icontains", "not_regex", "not_equals")
        for each in row((check, "x"), ["y"], ["", " \n", REFUSAL])
    ),
    *row(("max_words", 3), ["a b c", "東京だ", "Ask 東京。"], ["", "東京は首都です", "一 二三四"]),
    *row(("min_words", 5), ["今天天气很好"], ["你好，世界。"]),
    *row([("equals", ""), ("not_contains", "x")], [""], [REFUSAL, cut("")]),
    *row(("not_equals", "UNKNOWN"), ["Unknown."], ["UNKNOWN\n", " UNKNOWN\u00a0"]),
    *row(("equals", "can't"), ["can't"], ["can’t", "can't\n"]),
    *row(("contains", "can’t wait"), ["I can't\u00a0wait", "I can’t wait"], ["I cant wait"]),
    *row(("not_icontains", "E-MAIL"), ["post"], ["an e\u2011mail", "e-\u200bmail"]),
    *row(("starts_with", "Zu\u0308rich"), ["Zürich is"], ["Zurich is"]),
    *row(("contains_any", ['"yes"', "é"]), ["“yes”", "e\u0301"], ["yes e"]),
    *row(("not_contains", "’"), ["can't"], ["can’t"]),
    *row(("not_contains", "\u00a0"), ["a b"], ["a\u00a0b"]),
    *row(("not_regex", "(?i)i can't"), ["I can"], ["I can’t", "I\u00a0can't"]),
    *row(("not_regex", "[“”]"), ['"a"'], ["“a”"]),
    *row(("regex", r"^[\x00-\x7f]+$"), ["can't"], ["can’t"]),
    *row(("regex", r"\bÅlesund\b"), ["In Ålesund.", "A\u030alesund"], ["Ålesunds", "NyÅlesund"]),
    *row(("not_regex", r"\bcaf\b"), ["café"], ["le caf é"]),
    *row(("regex", r"^\w+\s\d+$"), ["Tromsø\u00a042\n"], ["Tromsø 42\n\n", "Tromsø! 42"]),
    *row(
        ("equals", "Lima"),
        ["<|begin_of_box|>Lima<|end_of_box|>", completion("\n\nLima", reasoning="Peru.")],
        ["\n\nLima"],
    ),
    *row(
        ("equals", "Oslo"),
        [
            f"{opening}Bergen?{closing}\nOslo"
            for opening, closing in [
                ("<a:think>", "</a:think>"),
                ("", "</deep_thinking>"),
                ("<|begin_of_think|>", "<|end_of_think|>"),
                ('<think mode="x">', "</think>"),
            ]
        ],
        ["<longcat_think>Oslo"],
    ),
    *row(
        ("json_schema", {"properties": {"a": {"minimum": 1}}}),
        ['{"a": 2}', "{}"],
        ['"sorry"', "null", '{"a": "x"}'],
    ),
    *row(
        ("json_schema", {"anyOf": [{"required": ["a"]}, {"items": {"const": 1}}]}), ['{"a": 1}', "[1]"], ["7"]
    ),
    *row(("json_schema", {"type": ["object", "null"], "anyOf": [{"required": ["a"]}]}), ["null"], ["{}"]),
    *row(
        ("contains_json", {"required": ["ok"]}),
        ['So [{"ok": 1}]'],
        ['{"was": {"ok": 1}}', '{"was": {"ok": 1}, "n', "[1]"],
    ),
]

RUN_ON = "\n\nQuestion: What is 2 + 3?\nAnswer: 5"
NUMBERS = [
    *row(
        ("number", 18),
        [
            f"The answer is 18.{RUN_ON}",
            f"18{RUN_ON}",
            f"So she has 9 * 2 = 18 eggs.{RUN_ON}",
            cut("#### 18\n\nQ: Tom has 4"),
        ],
        [f"The answer is 7.{RUN_ON[:-1]}18", "Antwort: 7\n\nFrage: Wie viel ist 9 + 9?\nAntwort: 18"],
    ),
    *row(
        ("number", 18),
        [
            "Let's do it in 2 steps.\n\nQuestion: How many eggs?\nAnswer: 18",
            "Given: 3 boxes of 6.\n\nQuestion: how many eggs?\n\n3 * 6 = 18",
            "Q1: How many boxes?\nAnswer: 3\nQ2: How many eggs?\nAnswer: 18",
            "The answer is 12.\nWait, is that right?\nThe answer is 18.",
        ],
    ),
    *row(
        ("number", 12),
        [
            cut("The answer is 12. To check, 3"),
            cut(r"\boxed{12} as"),
            "<|begin_of_box|>12<|end_of_box|> in 3 steps",
        ],
        [cut("3 * 4 = 12"), cut("12")],
    ),
    *row(
        ("number", 5),
        [
            "Jawaban: 5\n\nKarena ada 2 kotak dan 3 kantong.",
            "Cevap: 5 (2 artı 3)",
            "La mitad de 10 es 5.",
            "The answer is 5 of 6.",
        ],
        [
            "Die Antwort ist 5 oder 6.",
            "答案是5或6",
            "Ответ: 5 или 6",
            "Cevap: 4 veya 5",
            "Son 4 o 5.",
            "Jawaban: 4 kira 5",
        ],
    ),
    *row(
        ("number", 70000),
        ["Es sind 70.000 Äpfel.", "70.000 €", "A resposta é 70 mil.", "답은 7만 원"],
        ["The answer is 70.000"],
    ),
    *row(("number", 70), ["The answer is 70.000"], ["Die Antwort lautet 70.000 Euro.", "Ответ: 70 тысяч"]),
    *row(
        ("number", 3.142),
        ["The answer is 3.142", "Die Antwort ist 3,142.", "答案是3.142"],
        ["The answer is 3,142"],
    ),
    *row(
        ("number", 2500000),
        [f"2,5 {word}" for word in ("Millionen", "millones", "milhões", "miljoen", "миллиона", "Mio.")],
        ["2,5 Milliarden", "2.5 miles"],
    ),
    *row(("number", 25000), ["2万5千円", "2万5000"], ["2万円"]),
    *row(
        ("number", 9),
        ["La respuesta es 9 en 2 días.", "Die Antwort ist 9.\n\nFrage: Was ist 1 + 1?\nDie Antwort ist 2."],
        [
            "Maybe 8, maybe 9.",
            "Es ist nicht 9.",
            "答案不是9。",
            cut(r"So \boxed{9"),
            cut("The answer is 9 +"),
        ],
    ),
    *row(("number", 0.3), ["0.30000000000000004", "0.29999999999999993"], ["0.3000001", "0.31"]),
    *row(("number", "10000000000000000"), [], ["10000000000000001"]),
    *row(("number", "1234567890123.45"), [], ["1234567890123.46"]),
    *row(("number", "0.3 ± 0.01"), ["0.31", "0.29", "1/3 is too much: 0.305"], ["0.311", "-0.3"]),
    *row(("number", "-120 +- 5%"), ["-114", "-126"], ["-113.9", "120"]),
    *row(("number", "20% +/- 1%"), ["21%"], ["21.5%"]),
]

CHOICES = [
    *row(
        ("choice", "B"),
        [
            "Jawaban: B",
            "Đáp án: **B. Oslo**",
            "उत्तर: B\n\nक्योंकि A गलत है।",
            "Jawabannya adalah B.",
            "Doğru cevap B'dir.",
            "정답은 B입니다.",
            "Result: B",
            "A mi juicio es la B.",
            "La respuesta es B, no C.",
            cut("Cevap: B\nÇünkü"),
        ],
        [
            "Jawaban: B atau C",
            "Die Antwort ist B oder D",
            "答案是B或D",
            "La respuesta es la B o la D.",
            "Ответ: B и C",
            "Bukan pilihan B.",
            "答案不是B",
            "Wrong answer: B",
            "Benar: A\nSalah: B",
            cut("Looking at it, (B)"),
        ],
    ),
    *row(
        ("choice", "c, a"),
        [
            "A,C",
            "AC",
            "The answer is A and C.",
            "The correct answers are (A) Oslo and (C) Bergen.",
            "答案：A、C",
            "Answer: C, A\nB is wrong.",
            r"\boxed{A, C}",
            "The answers are:\nA. Oslo\nC. Bergen",
            "A and C are correct, but B is not.",
            "Jawaban: A dan C",
            "A is correct.\nB is wrong.\nC is correct.",
            r"\boxed{A} and \boxed{C}",
        ],
        [
            "A",
            "The answer is A or C.",
            "The answer is A, B and C.",
            "La respuesta es A o C.",
            "A and C are wrong.",
            "The answer is A and C. B is also right.",
            cut("A and C"),
        ],
    ),
    *row(
        ("final_answer", "(3,4]"),
        ["The answer is (3, 4].", r"\boxed{\left(3,4\right]}"],
        ["The answer is [3,4)", "The answer is (3,4)", "The answer is 3,4"],
    ),
    *row(("final_answer", "(1,2)"), ["The answer is (1, 2)"], ["The answer is [1,2]"]),
    *row(("final_answer", "5"), ["The answer is (5).", "5"], ["The answer is 5!", r"\boxed{5!}"]),
    *row(("final_answer", "5!"), ["The answer is 5!"], ["The answer is 5."]),
    *row(
        ("final_answer", "Oslo"),
        ["The answer is Oslo!", "Jawaban: Oslo", "Cevap: Oslo'dur.", cut("The answer is Oslo. It")],
        ["La réponse est Oslo ou Bergen.", cut("Cities:\n\nOslo")],
    ),
    *row(("final_answer", "東京"), ["答えは「東京」です。", "答えは東京です。"], ["答えは東京ではない。"]),
]

ANSWERS = [
    *row(
        ("answer", "Oslo"),
        [
            "oslo",
            "Norway's capital is **Oslo**, not Bergen.",
            "Not Bergen but Oslo.",
            "Oslo's the one.",
            "挪威的首都是Oslo。",
            cut("The answer is Oslo, a city which"),
        ],
        [
            "It is Bergen, not Oslo.",
            "It isn't Oslo.",
            "Oslo or Bergen.",
            "Either Bergen or Oslo.",
            "Bergen rather than Oslo.",
            "Oslo is not the capital.",
            "Oslo is big. The answer is Bergen.",
            "Many think it is Oslo, but it is Bergen.",
            "Is it Oslo? No.",
            "Es Bergen o Oslo.",
            "Oslofjord",
            cut("I think of Oslo"),
            f"Bergen.{RUN_ON[:-1]}Oslo",
        ],
    ),
    *row(
        ("answer", "Oslo"),
        [
            "None other than Oslo!",
            "Oslo is not the oldest city, but it is the capital.",
            "Oslo und nicht Bergen.",
        ],
        ["The capital is Bergen. Oslo is a port.", "I don't know whether it is Oslo.", "Oslo ist es nicht."],
        input="What is the capital of Norway?",
    ),
    *row(("answer", "Korea"), ["Korea."], ["North Korea."]),
    *row(("answer", "CO2"), ["It is CO₂.", r"$\text{CO}_2$"], ["CO"]),
    *row(("answer", "Indian Ocean"), ["The Indian."], ["The Arctic Ocean."], input="Which ocean?"),
    *row(("answer", "May 17, 1814"), ["On 17 May 1814."], ["On 18 May 1814."]),
    *row(("answer", "大阪"), ["大阪です。"], ["大阪ではなく、奈良です。"]),
    *row(("answer", "1, 4, 9"), ["1, 4, and 9"], ["9, 4, and 1"]),
    *row(
        ("answer", "42"),
        ["**42**\n\n(6 × 7 = 36 + 6)", "42. To check: 40 + 2."],
        ["41. To check: 40 + 2."],
        input="What is 6 * 7?",
    ),
    *row(("answer", ["Oslo", "Christiania"]), ["Christiania", "Oslo or Christiania"], ["Bergen"]),
    *row(
        ("answer", "William Shakespeare"),
        ["Shakespeare wrote it.", "By William J. Shakespeare"],
        ["John Shakespeare", "William Blake"],
        input="Who wrote it?",
    ),
    *row(("answer", "New York"), [], ["York"], input="Which city?"),
    *row(
        ("answer", "Jupiter"),
        ["Jupiter is larger than Saturn."],
        ["Saturn is larger. Jupiter is next.", "Saturn is larger than Jupiter."],
        input="Which is larger, Saturn or Jupiter?",
    ),
    *row(("answer", "The Beatles"), ["a Beatle", "BEATLES"], ["The Rutles"]),
    *row(("answer", "Zürich"), ["Zurich"]),
    *row(("answer", "C++"), ["It is C++."], ["It is C.", "It is C#."]),
    *row(("answer", "x+1"), ["It is $x + 1$.", "y = **x+1**"], ["x-1", "2x+1", "x + 10", "x + 1 - y"]),
    *row(("answer", "x > 5"), ["So x>5."], ["So x < 5.", "So x > 5.5"]),
    *row(("answer", "(3, 4]"), [r"$\left(3,4\right]$"], ["[3, 4)"]),
    *row(("answer", "O(n)"), ["It takes O(n) time."], ["It takes O(n log n) time.", "O(n^2)"]),
    *row(("answer", "E = mc^2"), ["E=mc²"], ["E = mc"]),
    *row(("answer", "Vitamin A"), ["It is vitamin A."], ["It is vitamin C."]),
    *row(("answer", "北京"), ["中国的首都是北京。"], ["首都不是北京"]),
    *row(("answer", "Red, green and blue"), ["Blue, red, and green."], ["Red and green."]),
    *row(("answer", "Au"), ["The symbol is Au."], ["Because of Australia."]),
    *row(
        ("answer", "7"),
        [
            "7",
            "There are seven days in a week.",
            "One week has 7 days, or 168 hours.",
            "7 days:\n1. Monday\n2. Tuesday",
            "3 + 4 = 7",
        ],
        [
            "17",
            "7.5",
            "-7",
            "7 or 8",
            "6 to 7",
            "It has 5, not 7.",
            "3 + 4 = 7, and 7 * 2 = 14.",
            "There are 5 days. Some weeks have 7.",
            cut("It has 7"),
        ],
        input="How many days are in one week?",
    ),
    *row(("answer", "1969"), ["In 1969, Apollo 11 landed."], ["In 1968."]),
    *row(("answer", "$1,200"), ["That makes 1200 dollars."], ["$12.00"]),
    *row(
        ("answer", "Yes"),
        ["The sun is a star, a small one."],
        ["The sun isn't a star.", "The sun is a planet.", "Is the sun a star?"],
        input="Tell me: Is the sun a star?",
    ),
    *row(
        ("answer", "no"),
        ["Penguins cannot fly."],
        ["Penguins can fly.", "Emus cannot fly."],
        input="Tell me: Can penguins fly?",
    ),
    *row(("answer", "No"), ["No, it is a planet.", "no"], ["Yes, there is no doubt.", "I have no idea."]),
    *row(("answer", "B"), ["The answer is (B).", "B"], ["B is wrong, so the answer is C."]),
]


@pytest.mark.parametrize(
    "rows", [CALLS, TEXTS, NUMBERS, CHOICES, ANSWERS], ids=["calls", "texts", "numbers", "choices", "answers"]
)
def test_each_reply_gets_the_verdict_that_a_reader_would_give(misjudged, rows):
    assert misjudged(rows) == []


def test_the_collected_verdicts_are_right(misjudged):
    rows = []
    for line in map(json.loads, public_data("inputs/more-verdicts.jsonl").read_bytes().splitlines()):
        message = line.get("message") or {"content": line["reply"]}
        reply = completion(finish_reason=line.get("finish_reason", "stop"), **message)
        rows.append(
            ({key: line[key] for key in ("assertions", "tools") if key in line}, reply, line["passes"])
        )
    assert len(rows) > 50
    assert misjudged(rows) == []


@pytest.mark.services
def test_answer_agrees_with_the_people_who_marked_trivia(misjudged):
    lines = map(json.loads, public_data("data/trivia/replies.jsonl").read_bytes().splitlines())
    cases = (
        ({"input": r["question"], "assertions": [{"type": "answer", "value": r["answers"]}]}, r)
        for r in lines
    )
    wrong = misjudged([(case, line["reply"], line["correct"]) for case, line in cases])
    assert len(wrong) <= 90
    assert sum(not is_right for *_, is_right in wrong) < 10


def test_the_suites_other_calls_holds_for_each_case_that_does_not_say(no_server, engine, tmp_path):
    engine.reply = calls(NOTE, REFUND)
    case = {"input": "Go.", "assertions": [{"type": "tool_call", "value": "refund"}]}
    file = write(tmp_path, tools=TOOLS, other_calls=True, cases=[case, case | {"other_calls": False}])
    [run] = json.loads(no_server(file, "--model", "m", "--base-url", engine.url, "--json").out)["runs"]
    assert [result["passed"] for result in run["results"]] == [True, False]


def test_extract_reads_the_first_answer_and_spares_a_right_call(no_server, engine, tmp_path):
    replies = {
        "a": f"Answer: 7{RUN_ON}",
        "b": cut("Answer: 7\nSince"),
        "c": cut("It is 7"),
        "d": calls(REFUND),
    }
    engine.reply = lambda seen: replies[seen.prompt]
    cases = [{"input": name, "assertions": [{"type": "number", "value": 7}]} for name in "abc"]
    cases.append({"input": "d", "tools": TOOLS, "assertions": [{"type": "tool_call", "value": "refund"}]})
    file = write(tmp_path, extract=r"(?:Answer: )?(\d+)", cases=cases)
    [run] = json.loads(no_server(file, "--model", "m", "--base-url", engine.url, "--json").out)["runs"]
    assert [result["passed"] for result in run["results"]] == [True, True, False, True]
