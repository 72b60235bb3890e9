"""What the soak asks, and the verdicts that are right for it. A tag in each prompt says whose it is."""

import re

BROKEN = "broken"  # the engine rejects one task of a suite whose tag begins so
BROKEN_TASK = 5
_QUESTION = re.compile(r"\[([\w-]+)\] What is (\d+) \+ 1\?")


def question(tag, number):
    return f"[{tag}] What is {number} + 1?"


def read_question(prompt):
    tag, number = _QUESTION.search(prompt).groups()
    return tag, int(number)


def tasks(tag, count, *, judged):
    def task(number):
        rubric = [{"type": "rubric", "value": "It is polite."}] if has_rubric(number, judged) else []
        assertions = [{"type": "contains", "value": f"= {number + 1};"}, *rubric]
        return {"prompt": question(tag, number), "assertions": assertions}

    return [task(number) for number in range(count)]


def has_rubric(number, judged):
    return judged and number % 2 == 0


def is_answered_right(number):
    return number % 7 != 3


def pleases_the_judge(number):
    return number % 5 != 0


def passes(number, judged):
    return is_answered_right(number) and (pleases_the_judge(number) or not has_rubric(number, judged))
