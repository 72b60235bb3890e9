"""What a failed task, or one that a default limit cut, means for its run."""

from bisect import bisect_left
from functools import cached_property

from catalogue.upstream.messages import ModelGone, NoEngine, UpstreamError
from evals.runner.attempts import Attempt
from evals.runner.plan import Plan
from receipts.models import Chain
from sable.errors import CallFailed, ErrorClass

MOST_IN_A_ROW = 10
MOST_CUT_PERCENT = 5
OF_THE_JUDGE = "The judge's call failed. "
_KEY_FAULTS = (ErrorClass.UPSTREAM_AUTH, ErrorClass.UPSTREAM_QUOTA)
_TOO_MANY_CUT = (
    "More than {percent}% of the answers were cut before they began, with a default limit of "
    "{limit:,} tokens. Raise max_tokens, in the suite or for the model."
)


class Failures:
    """A public run stops at a failed task. A private one goes on, so that resuming it asks for little."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._failed: set[int] = set()  # tasks, whatever their samples
        self._unjudged: set[int] = set()  # places among the tasks that have a rubric
        self._has_judged = False
        self.first: CallFailed | None = None  # the one that the chain names
        self.by_task: dict[int, CallFailed] = {}

    def surely_ends_the_run(self, attempt: Attempt) -> bool:
        if not (error := attempt.failure):
            return False
        is_set_up_wrongly = isinstance(error, ModelGone | NoEngine) or error.error_class in _KEY_FAULTS
        # Each answer that was bought meanwhile would be lost for want of a verdict.
        lacks_a_judge = bool(attempt.answered) and is_set_up_wrongly and not self._has_judged
        return self._plan.is_public or lacks_a_judge or error.error_class is ErrorClass.ABANDONED

    def note(self, attempt: Attempt, chain: Chain) -> None:
        """Called before the attempt's receipts are signed."""
        task = self._plan.task_index(attempt.index)
        self._has_judged |= len(attempt.answered) > 1
        if attempt.result and attempt.is_cut_early:
            if 100 * (chain.cut_early + 1) <= MOST_CUT_PERCENT * self._plan.total:
                chain.cut_early += 1
                return
            # A run with every verdict has a score, so this answer must not get one.
            attempt.sign_verdict(None)
            message = _TOO_MANY_CUT.format(percent=MOST_CUT_PERCENT, limit=self._plan.settings.max_tokens)
            attempt.result, attempt.failure = None, CallFailed(ErrorClass.TOKEN_LIMIT, message)
            self._record(attempt, chain, ends_the_run=True)
        elif error := attempt.failure:
            in_a_row = _add(task, self._failed)
            self.by_task.setdefault(task, error)
            if _is_the_judges(attempt):  # a judge that is down fails only the tasks that need it
                in_a_row = max(in_a_row, _add(bisect_left(self._judged, task), self._unjudged))
            is_hopeless = in_a_row >= MOST_IN_A_ROW or (isinstance(error, NoEngine) and not chain.verdicts)
            self._record(attempt, chain, ends_the_run=is_hopeless or self.surely_ends_the_run(attempt))

    def _record(self, attempt: Attempt, chain: Chain, *, ends_the_run: bool) -> None:
        error, task = attempt.failure, self._plan.task_index(attempt.index)
        if chain.failure or not error:
            return
        is_the_cause = ends_the_run and error.error_class != chain.passed_over
        if self.first is None or is_the_cause or task < (chain.failed_index or 0):
            self.first, chain.passed_over = error, error.error_class
            whose = OF_THE_JUDGE if _is_the_judges(attempt) and isinstance(error, UpstreamError) else ""
            chain.failed_index, chain.failure_message = task, whose + error.message
        if ends_the_run:
            chain.failure = chain.passed_over

    @cached_property
    def _judged(self) -> list[int]:
        return [index for index, task in enumerate(self._plan.tasks) if task.rubrics]


def _is_the_judges(attempt: Attempt) -> bool:
    is_of_code = attempt.failure and attempt.failure.error_class is ErrorClass.CODE_ERROR
    return bool(attempt.answered) and not is_of_code


def _add(place: int, failed: set[int]) -> int:
    """Returns how many now stand together. Failures come back sooner than answers, so times say nothing."""
    failed.add(place)
    first = last = place
    while first - 1 in failed:
        first -= 1
    while last + 1 in failed:
        last += 1
    return last - first + 1
