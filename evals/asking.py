"""From a task and its settings to the request.

The call, its hold, the text that guardrails read and the hashes that a receipt signs all come from the one
value that `request_for` returns, so they cannot disagree.
"""

from dataclasses import dataclass, field

from catalogue.pricing import Usage, answer_bound, judge_bound
from catalogue.upstream.messages import ChatRequest
from evals.content import Settings, Task
from evals.scoring.judge import JudgeTemplate
from evals.scoring.scorers import Marking, newest_marking
from sable.canonical import sha256_hex


@dataclass(frozen=True, slots=True)
class JudgeRequest:
    """One try of the judge, as far as it is known before there is an answer to grade."""

    template: JudgeTemplate = field(repr=False)
    prompt: str = field(repr=False)
    rubric: str = field(repr=False)
    answer_max_tokens: int
    max_tokens: int

    @property
    def texts(self) -> tuple[str, ...]:
        return self.prompt, self.rubric

    @property
    def bound(self) -> Usage:
        sizes = (self.template.size_bytes, text_bytes(self.prompt), text_bytes(self.rubric))
        return judge_bound(*sizes, self.answer_max_tokens, self.max_tokens)

    def chat(self, answer: str, marker: str) -> ChatRequest:
        question = self.template.filled(prompt=self.prompt, rubric=self.rubric, answer=answer, marker=marker)
        return ChatRequest([{"role": "user", "content": question}], self.max_tokens, {"temperature": 0})


@dataclass(frozen=True, slots=True)
class TaskRequest:
    system: str | None = field(repr=False)
    prompt: str = field(repr=False)
    max_tokens: int
    temperature: str | None
    judge: JudgeRequest | None  # None unless the task has a rubric

    @property
    def texts(self) -> tuple[str, ...]:
        """What guardrails and the check of the context's size read."""
        return (self.system, self.prompt) if self.system else (self.prompt,)

    @property
    def bound(self) -> Usage:
        """The most that the call can use, which its hold pays for."""
        return answer_bound(text_bytes(self.system), text_bytes(self.prompt), self.max_tokens)

    @property
    def hashes(self) -> tuple[str, str | None]:
        """Of the prompt and the system text, for the receipts of a public run."""
        return sha256_hex(self.prompt), sha256_hex(self.system) if self.system else None

    def chat(self) -> ChatRequest:
        preamble = [{"role": "system", "content": self.system}] if self.system else []
        options = {} if self.temperature is None else {"temperature": _number(self.temperature)}
        return ChatRequest([*preamble, {"role": "user", "content": self.prompt}], self.max_tokens, options)


def request_for(task: Task, settings: Settings, marking: Marking | None = None) -> TaskRequest:
    """`marking` matters only to the judge's part. A public run passes the one that its policy names."""
    judge = None
    if (rubric := task.rubric) is not None:
        marking = marking or newest_marking()
        judge = JudgeRequest(
            marking.template, task.prompt, rubric, settings.max_tokens, marking.judge_max_tokens
        )
    return TaskRequest(settings.system, task.prompt, settings.max_tokens, settings.temperature, judge)


def text_bytes(text: str | None) -> int:
    return len(text.encode()) if text else 0


def _number(decimal: str) -> int | float:
    return float(decimal) if "." in decimal else int(decimal)
