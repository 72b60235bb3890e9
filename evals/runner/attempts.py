"""One task, on a pool thread and with no database: ask, judge and score, all in memory."""

import logging
import threading
import time
from dataclasses import dataclass, field, replace

from catalogue.upstream.messages import ChatRequest, Completion
from evals.asking.requests import TaskRequest
from evals.runner.plan import Plan, Result
from evals.scoring import judge, scorer
from evals.scoring.answers import Answer, answer_in
from evals.scoring.assertions import failed_assertions
from evals.suites.quotes import judge_temperature
from receipts.formats import TaskFacts
from receipts.gateway.calls import Billing, Call
from receipts.gateway.dispatch import dispatch, time_allowed_s
from receipts.gateway.pacing import Pacer, Stopped
from receipts.gateway.patience import Patience
from receipts.gateway.settle import Ending
from sable.errors import CallFailed, ErrorClass

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Attempt:
    index: int
    calls: list[Call]
    answered: list[Ending] = field(default_factory=list)
    result: Result | None = None
    failure: ErrorClass | None = None
    failure_message: str = ""

    @property
    def held_micro_usd(self) -> int:
        return sum(call.held_micro_usd for call in self.calls)

    @property
    def overrun_micro_usd(self) -> int:
        """What a provider bills to its caller's own key beyond the holds, which cap only Sable's charge."""
        unmetered = (ending.metered for ending in self.answered if not ending.call.is_debited)
        return sum(each.price.cost_micro_usd(each.usage) - each.cost_micro_usd for each in unmetered if each)

    @property
    def endings(self) -> list[Ending]:
        return [*self.answered, *map(Ending, self.calls[len(self.answered) :])]


def concurrency_of(billing: Billing) -> int | None:
    return min(filter(None, (endpoint.concurrency for endpoint in billing.target.endpoints)), default=None)


class Examiner:
    def __init__(self, plan: Plan, patience: Patience) -> None:
        self._plan, self._patience = plan, patience
        self._pacers = {
            "answer": self._pacer_for(plan.answers),
            "judge": self._pacer_for(plan.judge or plan.answers),
        }
        # A pause stops only new answers, so that those already paid for are judged. A failure stops both.
        self._stops = {"answer": threading.Event(), "judge": threading.Event()}

    @property
    def width(self) -> int:
        """How many tasks can be under way at once, for now."""
        return self._pacers["answer"].allowed

    def pause(self) -> None:
        self._stops["answer"].set()

    def abort(self) -> None:
        for stop in self._stops.values():
            stop.set()

    def examine(self, attempt: Attempt) -> None:
        """Fills in `attempt`. Whatever goes wrong, the calls that were answered are in it to be charged."""
        try:
            self._examine(attempt)
        except Stopped:
            pass
        except CallFailed as error:
            attempt.failure, attempt.failure_message = error.error_class, error.message
        except Exception:
            logger.exception("Task %d of %s stopped on an error", attempt.index, self._plan.run_id)
            attempt.failure = ErrorClass.ABANDONED

    def _pacer_for(self, billing: Billing) -> Pacer:
        """A run that paused during a wait takes it up where it left off."""
        wait, engines = self._patience.wait, [endpoint.engine for endpoint in billing.target.endpoints]
        return Pacer(
            concurrency_of(billing), wait.until - time.time() if wait and wait.engine in engines else 0
        )

    def _examine(self, attempt: Attempt) -> None:
        settings, request = self._plan.settings, self._plan.request_for(attempt.index)
        answer, assertions, reason = self._answer(attempt, request), request.task.assertions, None
        if checked := scorer.to_check(answer, assertions, settings.extract, trim=settings.trim):
            rubrics_met, reason = self._judge(attempt, request, checked)
            failed = failed_assertions(checked, assertions, rubric_met=rubrics_met)
        else:
            failed = tuple(range(len(assertions)))
        last = attempt.answered[-1]
        assert last.task is not None
        attempt.answered[-1] = Ending(last.call, last.metered, replace(last.task, failed_assertions=failed))
        attempt.result = Result(
            attempt.index,
            failed,
            answer.text or answer.aside,
            answer.finish_reason,
            answer.tool_calls,
            reason,
        )

    def _answer(self, attempt: Attempt, request: TaskRequest) -> Answer:
        reply = self._ask(attempt, request, "answer", request.chat())
        metered = attempt.answered[-1].metered
        assert metered is not None
        return replace(
            answer_in(reply, trim=self._plan.settings.trim),
            latency_ms=metered.latency_ms,
            cost_micro_usd=metered.price.cost_micro_usd(metered.usage),  # as billed, even beyond the hold
            question=request.question,
        )

    def _judge(self, attempt: Attempt, request: TaskRequest, answer: Answer) -> tuple[list[bool], str | None]:
        """Whether the answer meets each rubric, and why."""
        if request.judge is None:
            return [], None
        target = attempt.calls[-1].billing.target
        for _ in range(judge.TRIES):
            marker = judge.new_marker()
            chat = request.judge.chat(answer, marker, judge_temperature(target))
            chat = replace(chat, limit_is_default=not target.judge_max_tokens)
            reply = self._ask(attempt, request, "judge", chat)
            markers = judge.verdict_markers(marker, len(request.judge.rubrics))
            verdicts = [judge.read_verdict(reply.text, reply.finish_reason, quoted) for quoted in markers]
            if None not in verdicts:
                return list(map(bool, verdicts)), judge.reason_in(reply.text, marker)
        message = "The content filter of the judge's provider refused to grade an answer."
        raise CallFailed(ErrorClass.JUDGE_ERROR, message if reply.finish_reason == "content_filter" else None)

    def _ask(self, attempt: Attempt, request: TaskRequest, role: str, chat: ChatRequest) -> Completion:
        call, plan = attempt.calls[len(attempt.answered)], self._plan
        allowed_s = time_allowed_s(call.billing.target)
        answer = dispatch(
            call,
            chat,
            pacer=self._pacers[role],
            stop=self._stops[role],
            allowed_s=allowed_s,
            patience=self._patience,
        )
        hashes = (plan.contract_sha256, *request.hashes) if plan.contract_sha256 else ()
        attempt.answered.append(
            Ending(call, answer.metered, TaskFacts(plan.run_id, attempt.index, role, None, *hashes))
        )
        return answer.completion
