"""What a reader should know about a run beside its score, in plain words, for pages, JSON and commands."""

from evals.content import Metric
from evals.results.comparison import notes_on_samples
from receipts.models import Chain
from sable.errors import ErrorClass
from sable.money import format_usd

# A call's own words tell whoever reads them to replace the key, which only its owner can do.
KEY_FAULTS: dict[str, str] = {
    ErrorClass.UPSTREAM_AUTH: "was missing or refused",
    ErrorClass.UPSTREAM_QUOTA: "had no quota left with its provider",
}


def failure_of(chain: Chain, error_class: str, noun: str) -> str | None:
    """`noun` is what the reader calls a task."""
    if not error_class:
        return None
    return (chain.failure_message or ErrorClass(error_class).explanation) + stopped_at(chain, noun)


def failure_on_site_key(chain: Chain, error_class: str, noun: str) -> str | None:
    """For a page about a run that used this site's keys."""
    if fault := KEY_FAULTS.get(error_class):
        cause = f"This site's key for the engine {fault}, which only the operator can mend."
        return cause + stopped_at(chain, noun)
    return failure_of(chain, error_class, noun)


def stopped_at(chain: Chain, noun: str) -> str:
    if chain.failed_index is None:
        return ""
    # A private run goes on past a failed case.
    verb = "first failed" if noun == "case" and chain.failure == chain.passed_over else "stopped"
    return f" It {verb} at {noun} {chain.failed_index + 1:,}."


def notes_on_answers(chain: Chain, max_tokens: int) -> list[str]:
    notes = []
    if chain.truncated:
        notes.append(
            f"{_some(chain.truncated, 'answer')} truncated at the limit of {max_tokens:,} tokens. "
            "A reasoning model can spend all of it before it answers. "
            "For whole answers, raise the suite's max_tokens."
        )
    if chain.filtered:
        notes.append(
            f"{_some(chain.filtered, 'answer')} filtered: refused or cut short by the provider's content "
            "filter. Reword such prompts, or use a provider that allows them."
        )
    if chain.prompts_cut:
        notes.append(
            f"{_some(chain.prompts_cut, 'prompt')} counted by the engine as far fewer tokens than were "
            "sent, so the model may have seen only a part. "
            "Raise the engine's context size (OLLAMA_CONTEXT_LENGTH in Ollama)."
        )
    if chain.reused:
        notes.append(f"{_some(chain.reused, 'answer')} reused from an earlier run, at no cost.")
    if chain.given_up:
        worst = f", at most {format_usd(chain.given_up_micro_usd)}" if chain.given_up_micro_usd else ""
        notes.append(
            f"{_some(chain.given_up, 'call')} given up with no answer. The provider may still "
            f"bill that{worst}, which counts against a cost limit and is not in the run's cost."
        )
    if len(chain.served_models) > 1:
        notes.append(
            f"The engine reported several models in this run: {', '.join(chain.served_models)}. "
            "For a score of one model, route it to one exact version in the catalogue."
        )
    return notes


def across_runs(
    earlier_scorer: str, later_scorer: str, earlier_samples: int, later_samples: int
) -> list[str]:
    notes = []
    if earlier_scorer != later_scorer:
        notes.append(
            f"The runs were scored by different scorers, {earlier_scorer} and {later_scorer}, "
            "which may explain a difference."
        )
    return notes + notes_on_samples(earlier_samples, later_samples)


def notes_on_metrics(earlier: str, later: str) -> list[str]:
    measure = "mean points" if later == Metric.MEAN else "passes"
    note = f"The runs have different metrics, so the later one's applies: they are compared by {measure}."
    return [] if earlier == later else [note]


def _some(count: int, noun: str) -> str:
    return f"1 {noun} was" if count == 1 else f"{count:,} {noun}s were"
