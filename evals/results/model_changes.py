"""Whether two private runs asked one model. If not, a lower score is no regression."""

from dataclasses import dataclass
from typing import Protocol


class Asked(Protocol):
    @property
    def model(self) -> str: ...
    @property
    def engine(self) -> str: ...
    @property
    def upstream_model(self) -> str: ...


@dataclass(frozen=True, slots=True)
class ModelChange:
    before: str
    after: str

    @property
    def sentence(self) -> str:
        return f"This compares two models: {self.after} against {self.before}."


def model_change_between(before: Asked, after: Asked) -> ModelChange | None:
    if before.model != after.model:
        return ModelChange(before.model, after.model)
    # A run from before routes were kept has none, which is no sign of a change.
    if before.engine and after.engine and _routed(before) != _routed(after):
        return ModelChange(_routed(before), _routed(after))
    return None


def _routed(run: Asked) -> str:
    return f"{run.model} ({run.upstream_model} on {run.engine})"
