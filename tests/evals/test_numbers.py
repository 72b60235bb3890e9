"""`number` under `assertions/3`."""

import json
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.scoring import marks, numerals
from evals.scoring.kinds import KINDS
from evals.scoring.numbers import final_number, gives_number
from evals.scoring.stated import Stated
from tests.needs import public_data

READINGS = {
    # Signs
    "It is −3": "-3",
    "The balance is -$5.": "-5",
    "$-5": "-5",
    r"-\$5": "-5",
    "–7 °C": "-7",
    "−€1,200": "-1200",
    "x = - 4": "-4",
    "negative 12": "-12",
    "It is minus 3": "-3",
    "**-8**": "-8",
    "+6": "6",
    "(-2)": "-2",
    "- 5 apples": "5",
    "10 - 3": "3",
    "ages 3-5": "5",
    "3–5": "5",
    "total—9": "9",
    "10 minus 4": "4",
    "结果为-5": "-5",
    r"\boxed{-\,5}": "-5",
    # Grouping and decimals
    "1,234,567.5": "1234567.5",
    r"9{,}500": "9500",
    r"$9\,500$": "9500",
    r"9,\!500": "9500",
    r"9\ 500": "9500",
    "2\u202f602": "2602",
    "2\u00a0602,5": "2602.5",
    "1 000 000": "1000000",
    "1'234'567": "1234567",
    "1_000": "1000",
    "12,34,567": "1234567",
    "1.234.567": "1234567",
    "1.234,56": "1234.56",
    "4,2": "4.2",
    "3,14159": "3.14159",
    "0,125": "0.125",
    "1234,567": "1234.567",
    "4{,}2": "4.2",
    "1.234": "1.234",
    "It is .5": "0.5",
    "-.25": "-0.25",
    "$.75": "0.75",
    "hmm...5": "5",
    "Rs.500": "500",
    "42.": "42",
    "2,3,4": "4",
    "1.5,2.5": "2.5",
    "72, in total": "72",
    "1, 2, 300": "300",
    "in 2020 100 came": "100",
    "４２": "42",
    "٤٢": "42",
    "答案是42。": "42",
    "007": "7",
    "USD500": "500",
    r"\approx5": "5",
    "__42__": "42",
    # Exponents, fractions and scales
    "1e3": "1000",
    "2.5E-2": "0.025",
    "1.5 × 10^3": "1500",
    r"6 \times 10^{-2}": "0.06",
    "3 x 10⁸": "300000000",
    "1.2*10^3": "1200",
    "2^10": "1024",
    "10^{3}": "1000",
    "5²": "25",
    "2**5": "32",
    "1/2": "1/2",
    "-3/4": "-3/4",
    "2 1/2": "5/2",
    "-2 1/2": "-5/2",
    "½": "1/2",
    "1½ cups": "3/2",
    "1/3": "1/3",
    r"\frac{1}{2}": "1/2",
    r"-\dfrac{3}{4}": "-3/4",
    r"\frac{-3}{4}": "-3/4",
    r"\frac12": "1/2",
    r"2\frac{1}{2}": "5/2",
    r"\frac{1,000}{8}": "125",
    "2.5 million": "2500000",
    "5k": "5000",
    "$1.5M": "1500000",
    "3 hundred thousand": "300000",
    r"\boxed{1.5 \text{ million}}": "1500000",
    "**1.5** million": "1500000",
    "3万元": "30000",
    "6.02*10**3": "6020",
    "6.02 × 10<sup>3</sup>": "6020",
    "5 MİLLİON": "5000000",
    "5m": "5",
    "300K": "300",
    # Units
    r"25 \text{ cm}^2": "25",
    "25 cm²": "25",
    "25 m2": "25",
    "9.8 m/s^2": "9.8",
    r"3 \mathrm{s^{-1}}": "3",
    r"30^\circ": "30",
    "20%": "20",
    r"20\%": "20",
    "4 moles of H2O": "4",
    "7, says x_1": "7",
    "$5/day": "5",
    "5 ± 0.1": "5",
    "the 3rd": "3",
    r"9.8 \frac{m}{s^2}": "9.8",
    "6, not 5": "6",
    r"5^{th}": "5",
    # Marks
    "#### 5\nThat took 3 steps.": "5",
    r"\boxed{5} after 3 steps": "5",
    r"\boxed{x = -2}, in 3 steps": "-2",
    r"\boxed{\textbf{1,200} \text{ m}^2} (2 ways)": "1200",
    r"\boxed{4}. Wait, the answer is 5. 2 tries.": "5",
    "The answer is 18 dollars, which is 9 times 2.": "18",
    "The answer is **$1,250**. Check: 5 * 250": "1250",
    "The answer is 3 + 4 = 7. Tip 1.": "7",
    "The answer is 7 = 3 + 4": "7",
    "The answer is about 3.5 (7 by 2)": "3.5",
    "Answer: 12\nExplanation: 3 * 4": "12",
    "**Final Answer**\n\n42\n\nAsk 2 more?": "42",
    '{"answer": 42, "confidence": 0.9}': "42",
    "<answer>42</answer> 1 more": "42",
    "The answer is five. 2+3": "5",
    "9 * 2.\n**Answer:** She makes **$18** from 9 eggs.\nSee 1.": "18",
    "The answer is 1/2 or 0.5. 3": "1/2",
    "Answer: 16 - 3 = 13 eggs.\n13 * 2 = 26": "26",
    "Answer: She has 16 eggs. She sells 9.": "9",
    r"\boxed{5}. The answer is correct since 2 + 3 is 4 + 1.": "5",
    "#### 1. Add\n2 + 2 = 4": "4",
    "#### Step 2\nIt is 9": "9",
    r"Put it in \boxed{}: 8": "8",
    "If the answer is 3, no. So it is 4": "4",
    "The answer is 6. If she had 2 more, the answer would be 8.": "6",
    "A common wrong answer is 3. It's 4": "4",
    "The answer is not 5. It is 6": "6",
    "#### ✅ Step 3: Multiply\n9*60=540\n\nHe runs **540** meters.": "540",
    "#### 第2步：计算\n9*60=540": "540",
    "#### 2nd day\n360\n\nTotal: 540": "540",
    "#### (2) Meters\n9*60=540": "540",
    "**Answer:**\n\n1. Take 6.\n2. Multiply by 7 to get 42.": "42",
    "Question: What is 6 × 7?\nAnswer: First, take 6 groups. That gives 42.": "42",
    "\\boxed{42}\n\nLet's verify the answer: 42 / 6 = 7.": "42",
    "\\boxed{42}\n\nThe answer is accurate to 2 decimal places.": "42",
    "\\boxed{42}\n\nIf you meant 6 + 7, the answer is 13.": "42",
    "If we add 6 and 7, the answer is 13. It took 1 step.": "13",
    "The answer must be less than 50. 6*7 = 42.": "42",
    "The answer is 40. Wait, that's wrong. 6 × 7 = 42.": "42",
    "The answer is 42. Wait, let me check: 42 / 6 = 7.": "42",
    "Answer: 40\n\nCorrection: 42": "42",
    "You might think the answer is 40, but it's 42.": "42",
    "8*8=64\n\n**Final Answer:** He pays $64 for the 16 glasses.": "64",
    "### ✅ Final Answer\n**540 meters**\n\nThat's over 3 sessions.": "540",
    "The answer is Rs. 500. It took 2 steps.": "500",
    "The answer is 42, and 8 are left over.": "42",
    "The answer to 6 × 7 is 42. It has 2 digits.": "42",
    "6 × 7. The answer is forty-two apples.": "42",
    "The answer is 150 minutes = 2.5 hours.": "150",
    "The answer is 10/3 ≈ 3.33.": "3.33",
    r"\boxed{84 \div 2 = 42}": "42",
    "The answer is 20% of 210 = 42.": "42",
    "The answer is 50 minus 8, which is 42.": "42",
    "The answer is 2(20 + 1) = 42.": "42",
    "The answer is 6 boxes × 7 apples per box = 42 apples.": "42",
    "The answer is 5! = 120.": "120",
    "The answer is 5!": "5",
    "Answer: 12 kg over 3 days": "12",
    "**Final Answer:** It had 366 downloads over the 3 months.": "366",
    "<|begin_of_box|>5<|end_of_box|> in 2 steps": "5",
    # No mark
    "He pays **$64** for the 16 glasses.": "64",
    "The root of 144 is **12**, because 12 × 12 = 144.": "12",
    "An adult has **206 bones**. A baby has about 270.": "206",
    "36 + 48 = 84\n\nSo she read 84 pages over the 3 days.": "84",
    "16 - 7 = 9. She sells the 9 eggs for $18.": "18",
    "She had **16** eggs, so she makes 26 dollars.": "26",
    "It is -**5** after 2 days": "-5",
    "**3** × 4 = 12": "12",
    "**Step 2:** it comes to 12": "12",
    "**2 boxes:** 12 eggs": "12",
    "It is not **5**. It is 6.": "6",
    "The answer is a total of 42 apples. That took 3 steps.": "42",
    "**42**\n\nExplanation: 6 times 7.": "42",
    "The final answer is:\n\\[\n72\n\\]\nIn 2 steps.": "72",
}
NO_NUMBER = [
    *(
        "",
        "many",
        "12:30",
        "2024-01-02",
        "3/4/2020",
        "v1.2.3",
        "1.2.3",
        "1/0",
        "1e99999",
        "9^99999",
        "π/2",
        "x/2",
    ),
    *(
        r"2\sqrt{3}",
        "√2",
        r"3\pi",
        "2π",
        r"\frac{\sqrt{3}}{2}",
        r"\frac{1+2}{3}",
        r"0.\overline{3}",
        "2^{1/2}",
    ),
    *(
        "(3+4)^2",
        "101_2",
        "2 million 500 thousand",
        "The answer is 5 or 6.",
        "The answer is 3 + 4.",
        "9" * 5000,
    ),
    *(r"\boxed{3, 4}", r"\boxed{2x+3}", r"2 + 3. \boxed{\text{none}}", "The answer is 3 to 5"),
    *(rf"\boxed{{{formula}}}" for formula in ("x+3", "2x", "4i", "5!", "(3,4)", r"\{1,2\}", r"x \leq 5")),
    *(rf"\boxed{{{formula}}}" for formula in (r"\ln 2", r"\pi - 2", r"2 \pm \sqrt{3}", r"\binom{5}{2}")),
    *("The answer is between 3 and 4.", "It is 3 or 4.", r"\boxed{3} or \boxed{4}", "It is n + 1", "3万5"),
    *("It takes between 10 and 15 minutes.", "So $3x^2 + 2$.", "So x > 4", r"$\boxed{-1}$ and $\boxed{4}$"),
    "There are 3 boxes.\n\n**Answer: Cannot be determined.**",
]


@pytest.mark.parametrize(("reply", "number"), READINGS.items())
def test_a_number_is_read_whole(reply, number):
    assert final_number(reply) == Fraction(number)


@pytest.mark.parametrize("reply", NO_NUMBER, ids=lambda reply: reply[:30])
def test_no_part_of_a_formula_a_date_or_a_hedge_is_the_answer(reply):
    assert final_number(reply) is None


def grouped(separator, point="."):
    return lambda number: f"{number:,f}".translate({ord(","): separator, ord("."): point})


def ratio(spelling):
    return lambda number: spelling.format(*number.as_integer_ratio())


def scientific(spelling):
    return lambda number: spelling.format(number.scaleb(-number.adjusted()), number.adjusted())


def with_a_decimal_comma(number):
    written = f"{number:f}".replace(".", ",")
    return written + "0" if written[-4:-3] == "," else written  # 1,125 would be read as thousands


FORMS = [
    "{:f}".format,
    lambda number: f"{number:f}".removeprefix("0") if 0 < number < 1 else f"{number:f}",
    with_a_decimal_comma,
    *map(grouped, (",", "{,}", "\\,", ",\\!", "\u202f", "\u00a0", "\u2009", " ", "'")),
    *map(ratio, ("{}/{}", "\\frac{{{}}}{{{}}}")),
    *map(scientific, ("{:f}e{}", "{:f}E{:+03}", "{:f} × 10^{}", "{:f} \\times 10^{{{}}}")),
]
SIGNS = [(1, ""), (1, "$"), (1, "\\$"), (-1, "-"), (-1, "−"), (-1, "-$"), (-1, "$-"), (-1, "−€")]
UNITS = ["", "%", " apples", " cm^2", " \\text{ cm}^2", " m²", " m/s^{2}"]
SENTENCES = [
    "{}",
    "From 17 and 4.5, it comes to {}.",
    "So **{}**",
    "17 + 4 = 21.\n\\boxed{{{}}}\nThat took 3 steps.",
    "17 + 4 = 21.\n#### {}\nThat took 3 steps.",
    "So the answer is {}. That took 3 steps.",
]
NUMBERS = st.builds(
    lambda digits, places: Decimal(digits).scaleb(-places), st.integers(1, 10**12), st.integers(0, 6)
)


@pytest.mark.parametrize("form", FORMS, ids=range(len(FORMS)))
@settings(max_examples=60)
@given(NUMBERS, st.sampled_from(SIGNS), st.sampled_from(UNITS), st.sampled_from(SENTENCES))
def test_a_random_number_passes_in_every_form_and_no_other_does(form, size, sign, unit, sentence):
    number, written = size * sign[0], form(size)
    reply = sentence.format(sign[1] + written + unit)
    assert gives_number(Stated(reply), f"{number:f}")
    pieces = "".join(c if c.isdecimal() else " " for c in reply).split()
    others = {
        *map(Decimal, pieces),
        -number,
        number * 10,
        number / 1000,
        number + max(size / 10**12, Decimal("1e-9")),
    } - {number}
    assert not any(gives_number(Stated(reply), f"{other:f}") for other in others)


@given(st.text("0123456789.,-/^{}()\\ e×²½$#:=frac boxed answer is\n", max_size=40))
def test_any_text_is_read_without_an_error(reply):
    assert isinstance(final_number(reply), Fraction | None)


@pytest.mark.parametrize(
    "filler",
    [
        "1,",
        "9",
        "\\boxed{",
        "the answer is ",
        "#### ",
        "answer:",
        "answer is not 1 1 ",
        "{",
        "\\frac{",
        " ",
        "1 ",
    ],
)
def test_a_reply_that_is_made_to_be_slow_is_read_only_in_short_pieces(filler, monkeypatch):
    read, token = [], numerals._TOKEN

    class Counting:
        def finditer(self, text):
            read.append(len(text))
            return token.finditer(text)

    monkeypatch.setattr(numerals, "_TOKEN", Counting())
    final_number("1 " + filler * 200_000)
    assert 0 < sum(read) <= 3 * marks.BUDGET


def test_a_mark_is_found_however_much_talk_follows():
    assert final_number("#### 5\n" + "And 1 more thing. " * 100_000) == 5


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("2,500", "2,500"),
        ("2.5E+00", "2.5"),
        ("2,5", "2.5"),
        ("−3", "-3"),
        ("3-", "-3"),
        ("€ -3", "-3"),
        ("1e3", "1000"),
        (".5", "0.5"),
        ("1 000", "1000"),
        ("1/2", "0.5"),
        ("$5", "5"),
        ("20%", "20"),
        ("1.234,5", "1234.5"),
        ("1E-7", "0.0000001"),
    ],
)
def test_an_expected_number_may_be_written_in_other_forms(written, stored):
    assert KINDS["number"].value.read(written) == stored


@pytest.mark.parametrize(
    "written", ["1/3", "1,2,3", "5 apples", "5m", "--5", "-5-", "1e99999", "12:30", "NaN", ""]
)
def test_an_expected_number_that_is_unclear_is_refused(written):
    with pytest.raises(ValueError, match=r"plain number|no exact decimal"):
        KINDS["number"].value.read(written)


@pytest.mark.services
def test_the_scorer_agrees_with_gsm8ks_labels():
    rows = map(json.loads, public_data("data/gsm8k/test.jsonl").read_bytes().splitlines())
    expected = {row["question"]: row["answer"].rpartition("#### ")[2] for row in rows}
    verdicts = [
        (row["correct"][model], gives_number(Stated(reply), expected[row["prompt"]]))
        for row in map(json.loads, public_data("data/gsm8k/replies.jsonl").read_bytes().splitlines())
        for model, reply in row["replies"].items()
    ]
    assert (len(verdicts), set(verdicts)) == (4 * 1319, {(True, True), (False, False)})
