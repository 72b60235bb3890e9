"""Two small real models on the CPU. Heavy libraries load only when a model is prepared or first used."""

from catalogue.upstream.embedded.engine import Generation, generate
from catalogue.upstream.embedded.store import REVISIONS, is_prepared, prepare

__all__ = ["REVISIONS", "Generation", "generate", "is_prepared", "prepare"]
