"""One task, on a pool thread and with no database: ask, judge and score, all in memory."""

import logging
import threading
from dataclasses import dataclass, field, replace

from catalogue.upstream.messages import ChatRequest, Completion
from evals.asking import TaskRequest
from evals.runner.plan import Plan, Result
from evals.scoring import judge
from receipts.formats import TaskFacts
from receipts.gateway.calls import Billing, Call
from receipts.gateway.dispatch import dispatch, time_allowed_s
from receipts.gateway.pacing import Pacer, Stopped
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

    @property
    def endings(self) -> list[Ending]:
        return [*self.answered, *map(Ending, self.calls[len(self.answered) :])]


def concurrency_of(billing: Billing) -> int:
    return min(endpoint.concurrency for endpoint in billing.target.endpoints)


class Examiner:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._pacers = {
            "answer": Pacer(concurrency_of(plan.answers)),
            "judge": Pacer(concurrency_of(plan.judge or plan.answers)),
        }
        # A pause stops only new answers, so that those already paid for are judged. A failure stops both.
        self._stops = {"answer": threading.Event(), "judge": threading.Event()}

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
            attempt.failure = error.error_class
        except Exception:
            logger.exception("Task %d of %s stopped on an error", attempt.index, self._plan.run_id)
            attempt.failure = ErrorClass.ABANDONED

    def _examine(self, attempt: Attempt) -> None:
        plan, scorer = self._plan, self._plan.marking.scorer
        request = plan.request_for(attempt.index)
        reply = self._ask(attempt, request, "answer", request.chat())
        answer = scorer.answer_of(reply.text, trim=plan.settings.trim)
        rubric_met = self._meets_rubric(attempt, request, answer)
        failed = scorer.failed(answer, plan.tasks[attempt.index].assertions, rubric_met=rubric_met)
        last = attempt.answered[-1]
        assert last.task is not None
        attempt.answered[-1] = Ending(last.call, last.metered, replace(last.task, failed_assertions=failed))
        attempt.result = Result(attempt.index, failed, answer)

    def _meets_rubric(self, attempt: Attempt, request: TaskRequest, answer: str) -> bool:
        if request.judge is None:
            return False
        for _ in range(judge.TRIES):
            marker = judge.new_marker()
            reply = self._ask(attempt, request, "judge", request.judge.chat(answer, marker))
            verdict = self._plan.marking.scorer.read_verdict(reply.text, reply.finish_reason, marker)
            if verdict is not None:
                return verdict
        raise CallFailed(ErrorClass.JUDGE_ERROR)

    def _ask(self, attempt: Attempt, request: TaskRequest, role: str, chat: ChatRequest) -> Completion:
        call, plan = attempt.calls[len(attempt.answered)], self._plan
        allowed_s = time_allowed_s(call.billing.target)
        answer = dispatch(call, chat, pacer=self._pacers[role], stop=self._stops[role], allowed_s=allowed_s)
        hashes = (plan.contract_sha256, *request.hashes) if plan.contract_sha256 else ()
        attempt.answered.append(
            Ending(call, answer.metered, TaskFacts(plan.run_id, attempt.index, role, None, *hashes))
        )
        return answer.completion
