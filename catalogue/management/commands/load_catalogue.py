import os
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from catalogue.files import read_catalogue_file
from catalogue.loading import load_catalogue
from catalogue.values import VARIABLE
from sable.management.base import SableCommand


class Command(SableCommand):
    help = "Create or update engines, models, the judge and guardrails from a file; all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="YAML or JSON")

    def run(self, **options: Any) -> None:
        draft = read_catalogue_file(Path(options["file"]))
        load_catalogue(draft)
        counts = {
            "engines": len(draft.engines),
            "models": len(draft.models),
            "guardrails": len(draft.guardrails),
        }
        self.say("Loaded " + ", ".join(f"{kind}: {count}" for kind, count in counts.items()))
        if draft.judge or draft.judge_max_tokens:
            self.say(f"The judge's token limit is now {draft.judge_max_tokens or 'the default'}.")
        for engine in draft.engines:
            for name in (engine.api_key_env, *VARIABLE.findall(" ".join(engine.headers.values()))):
                if name and not os.environ.get(name):
                    self.warn(f"Warning: {name} is not set here, and the engine {engine.id} needs it.")
        self.emit(counts)
