"""Released names for which Sable itself has no more use. `sable/released/paths.py` leads here."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evals.scoring.kinds import KINDS
from evals.suitefiles import shorthand
from evals.suitefiles.columns import is_assertion_column
from evals.suitefiles.promptfoo.files import SCHEME, Folder, extension_of
from evals.suitefiles.promptfoo.providers import read_providers
from evals.suitefiles.promptfoo.report import ConfigReport
from evals.suitefiles.promptfoo.settings import SettingsReader, agreed
from evals.suitefiles.tables import Record, load_table, records
from sable.reading.faults import Report, Trail, label, path_of
from sable.reading.fields import Fields

ASSERTION_TYPES = tuple(KINDS)
VALUE_CHECKS = {name: kind.value.read for name, kind in KINDS.items()}
TYPES = {name: shorthand.known_type(name) for name in shorthand.type_names()}
LIST_TYPES = tuple(filter(shorthand.takes_a_list, TYPES))
PROVIDER_SETTINGS = ("temperature", "max_tokens")


def read_beside(reference: str, folder: Path | None) -> tuple[str, bytes]:
    name = reference.removeprefix(SCHEME)
    return name, Folder(folder, ConfigReport(path_of)).data(name)


def table_tests(name: str, data: bytes, used: set[str], report: Report) -> Iterator[Record]:
    def is_assertion(column: str) -> bool:
        return column not in used and is_assertion_column(column)

    def is_header(names: list[str]) -> bool:
        return any(column in used or is_assertion(column) for column in names)

    table = load_table(data, extension_of(name), is_header, "the column names")
    return records(table, is_assertion, report, f"{label(name)}, ")


def provider_settings(config: Fields) -> dict[str, tuple[Trail, Any]]:
    folder = Folder(None, ConfigReport(path_of))
    providers = read_providers(config, folder, SettingsReader(folder, config.report, is_binding=False))
    shared = agreed([provider.settings for provider in providers])
    return {key: (shared[key].trail, shared[key].value) for key in PROVIDER_SETTINGS if key in shared}
