"""What a failed task, or one that a default limit cut, means for its run."""

from catalogue.upstream.messages import NoEngine
from evals.runner.attempts import Attempt
from evals.runner.plan import Plan
from receipts.models import Chain
from sable.errors import CallFailed, ErrorClass

MOST_IN_A_ROW = 10
MOST_CUT_PERCENT = 5
_TOO_MANY_CUT = (
    "More than {percent}% of the answers were cut before they began, with a default limit of "
    "{limit:,} tokens. Raise max_tokens, in the suite or for the model."
)


class Failures:
    """A public run stops at a failed task. A private one goes on, so that resuming it asks for little."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._failed: set[int] = set()  # tasks, whatever their samples
        self.first: CallFailed | None = None  # the one that the chain names

    def surely_ends_the_run(self, error: CallFailed) -> bool:
        return self._plan.is_public or error.error_class is ErrorClass.ABANDONED

    def note(self, attempt: Attempt, chain: Chain) -> None:
        """Called before the attempt's receipts are signed."""
        task = self._plan.task_index(attempt.index)
        if attempt.result and attempt.is_cut_early:
            if 100 * (chain.cut_early + 1) <= MOST_CUT_PERCENT * self._plan.total:
                chain.cut_early += 1
                return
            # A run with every verdict has a score, so this answer must not get one.
            attempt.sign_verdict(None)
            message = _TOO_MANY_CUT.format(percent=MOST_CUT_PERCENT, limit=self._plan.settings.max_tokens)
            attempt.result, attempt.failure = None, CallFailed(ErrorClass.TOKEN_LIMIT, message)
            self._record(attempt.failure, task, chain, ends_the_run=True)
        elif error := attempt.failure:
            self._failed.add(task)
            is_hopeless = self._in_a_row(task) >= MOST_IN_A_ROW or (
                isinstance(error, NoEngine) and not chain.verdicts
            )
            self._record(error, task, chain, ends_the_run=is_hopeless or self.surely_ends_the_run(error))

    def _record(self, error: CallFailed, task: int, chain: Chain, *, ends_the_run: bool) -> None:
        if chain.failure:
            return
        is_the_cause = ends_the_run and error.error_class != chain.passed_over
        if self.first is None or is_the_cause or task < (chain.failed_index or 0):
            self.first, chain.passed_over = error, error.error_class
            chain.failed_index, chain.failure_message = task, error.message
        if ends_the_run:
            chain.failure = chain.passed_over

    def _in_a_row(self, task: int) -> int:
        """By their places in the suite. Failures come back sooner than answers, so times say nothing."""
        first = last = task
        while first - 1 in self._failed:
            first -= 1
        while last + 1 in self._failed:
            last += 1
        return last - first + 1
