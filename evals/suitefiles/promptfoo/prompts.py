"""A config's prompts, from its own text or from files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from evals.suitefiles.promptfoo.code import language_of
from evals.suitefiles.promptfoo.files import SCHEME, Folder, extension_of, is_code, is_reference
from evals.suitefiles.promptfoo.javascript import stringified, trimmed, typed
from evals.suitefiles.promptfoo.keys import one_or_many, promptfoo_fields
from evals.suitefiles.tasks import REFUSED
from sable.reading.faults import Trail, quoted
from sable.reading.fields import Fields, text

USUAL_PROMPT = "{{prompt}}"

_EXTENSIONS = (".txt", ".md", ".j2", ".json", ".jsonl", ".yaml", ".yml", ".csv")
_REMOTE = ("langfuse://", "portkey://", "helicone://")
_IN_A_FOLDER = re.compile(r"[\w.-]++/\S*+(?: \S++){,2}")  # with more spaces it is a sentence
# With no extension that is read: ./greet, prompts/* and greet.jinja.
_OTHER_PATH = re.compile(
    r"\.\.?/[\w./-]++|[\w.-]++/[\w./-]*+\*[\w./*-]*+|[\w./-]+\.(?:jinja2?|njk|prompty?|tm?pl|hbs|mustache)"
)
_NOT_RAW = ("content", "prompt", "template", "text")  # written for raw; promptfoo would send the id
_MAX_NAME_CHARS = 80


@dataclass(frozen=True, slots=True)
class Prompt:
    trail: Trail
    source: str | None  # None if its fault is already reported
    name: str = ""
    known_as: tuple[str, ...] = ()  # to a test or a provider that is for some prompts only
    config: Any = field(default_factory=dict)
    is_function: bool = False  # then `source` names it

    def is_among(self, wanted: list[str] | None) -> bool:
        return wanted is None or any(
            name == other or name.startswith(other[:-1] if other.endswith("*") else f"{other}:")
            for other in wanted
            for name in self.known_as
        )


def read_prompts(config: Fields, folder: Folder) -> list[Prompt]:
    given = config.values.get("prompts")
    listed: list[tuple[Trail, Any]]
    if isinstance(given, dict) and given and not given.keys() & {"raw", "id"}:
        listed = [(("prompts", path), {"raw": path, "label": name}) for path, name in given.items()]
    else:
        listed = one_or_many(config, "prompts") or [(("prompts",), USUAL_PROMPT)]
    prompts = [prompt for trail, entry in listed for prompt in _read_entry(config, trail, entry, folder)]
    names = distinct_names([prompt.name or f"prompt {number}" for number, prompt in enumerate(prompts, 1)])
    return [replace(prompt, name=name) for prompt, name in zip(prompts, names, strict=True)]


def distinct_names(names: list[str]) -> list[str]:
    """Each on one short line, and numbered if it is repeated."""
    tidy = [" ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", name).split())[:_MAX_NAME_CHARS] for name in names]
    counts, taken = Counter(tidy), dict[str, None]()
    numbers = Counter[str]()
    for name in tidy:
        unique = name
        while not unique or unique in taken or (unique == name and counts[name] > 1):
            numbers[name] += 1
            unique = f"{name} {numbers[name]}".strip()
        taken[unique] = None
    return list(taken)


def _read_entry(config: Fields, trail: Trail, entry: Any, folder: Folder) -> list[Prompt]:
    try:
        if entry is REFUSED:
            return [Prompt(trail, None)]
        if isinstance(entry, list) or (isinstance(entry, dict) and "role" in entry):
            raise ValueError(
                "chat messages cannot stand here; put them in a file, and write file://chat.yaml"
            )
        node = entry if isinstance(entry, dict) else {"raw": entry}
        fields = promptfoo_fields(config.report, trail, node, ("raw", "id", "label", "config"))
        label, own_id = fields.optional("label", text, ""), fields.optional("id", text, "")
        source = text(node.get("raw") or own_id)
        is_file = _names_files(source, folder)
        is_only_a_name = not is_file and re.fullmatch(r"[\w.:-]*", source, re.ASCII)
        if "raw" not in node and (is_only_a_name or node.keys() & _NOT_RAW):
            raise ValueError("a prompt needs its text under raw, or file://NAME as its id")
        known_as = tuple(filter(None, (label, own_id))) or (source,)
        whole = Prompt(trail, source, label, known_as, node.get("config") or {})
        return list(_from_files(whole, source, folder)) if is_file else [whole]
    except ValueError as error:
        config.report.add(trail, str(error))
        return [Prompt(trail, None)]


def _names_files(source: str, folder: Folder) -> bool:
    if source.startswith(_REMOTE):
        raise ValueError(f"a prompt is not fetched from {source.partition(':')[0]}; save it in a file")
    if is_reference(source) or source.startswith("exec:"):
        return True
    if "\n" in source or len(source) > 1000:
        return False
    is_like_a_file = extension_of(source) in _EXTENSIONS or is_code(source)
    if " " in source or "{{" in source:  # "Summarise notes.txt" is a prompt
        return is_like_a_file and (bool(_IN_A_FOLDER.fullmatch(source)) or folder.has(source))
    return is_like_a_file or bool(_OTHER_PATH.fullmatch(source)) or ("/" in source and folder.has(source))


def _from_files(whole: Prompt, reference: str, folder: Folder) -> Iterator[Prompt]:
    for name in folder.matches(reference):
        if language_of(name) and not name.startswith("exec:"):
            folder.function(name)
            known_as, usual = (*whole.known_as, name), whole.name or PurePath(name).name
            yield replace(whole, source=name, name=usual, known_as=known_as, is_function=True)
            continue
        if is_code(name) or name.startswith("exec:"):
            raise ValueError(f"{quoted(name)} is code that Sable cannot run; use Python or JavaScript")
        if extension_of(name) not in _EXTENSIONS:
            raise ValueError(f"the prompt file {quoted(name)} must end in one of {', '.join(_EXTENSIONS)}")
        if not (found := _prompts_in(name, folder)):
            raise ValueError(f"{quoted(name)} holds no prompt")
        is_only_file = name == reference.removeprefix(SCHEME)
        usual = whole.name if whole.name and is_only_file else f"{whole.name} {PurePath(name).name}".strip()
        for label, source in found:
            known_as = (*whole.known_as, str(PurePath(name)), label)
            yield replace(whole, source=source, name=label or usual, known_as=known_as)


def _prompts_in(name: str, folder: Folder) -> list[tuple[str, str]]:
    """Each with its label, which only a table gives."""
    content, extension = folder.text(name), extension_of(name)
    lines = re.split(r"\r?\n", content)
    if extension == ".csv":
        return _table_prompts(content, lines)
    if extension == ".txt":
        parts = "\n".join("\0" if line.strip() == "---" else line for line in lines).split("\0")
        if "\0" in content:
            raise ValueError(f"{quoted(name)} holds NUL characters; save it again as UTF-8")
        return [("", source) for source in map(trimmed, parts) if source]
    if extension == ".jsonl":
        return [("", line) for line in lines if line]
    if extension in (".md", ".j2"):
        return [("", content)]
    try:
        document = folder.document(name)
    except ValueError:
        return [("", content)]  # it may become JSON or YAML once it is filled in
    return [("", stringified(typed(folder.with_files(document))))]


def _table_prompts(content: str, lines: list[str]) -> list[tuple[str, str]]:
    if "," not in content:
        filled = [line for line in lines if line.strip()]
        return [("", line) for line in filled[bool(filled) and filled[0].strip().lower() == "prompt" :]]
    try:
        rows = list(csv.DictReader(io.StringIO(content), skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise ValueError(f"not a valid table of prompts: {error}") from None
    if any(None in row for row in rows):
        raise ValueError("a row of the table has more cells than its header; put each prompt in quotes")
    return [((row.get("label") or "").strip(), row["prompt"].strip()) for row in rows if row.get("prompt")]
