"""The files of a suite form. A page that is shown again carries them, so the server keeps nothing."""

from typing import Any, cast

from django import forms
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from evals.pages.sent_files import File, SentFiles, sent_files
from evals.suitefiles import builtin_recipe
from sable.canonical import compact_json, sha256_hex
from sable.errors import InvalidInput
from sable.reading.fields import plain_line_ends


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = _FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        return [forms.FileField.clean(self, file) for file in data or ()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return bool(data)


def files_of(form: forms.BaseForm) -> SentFiles | None:
    """New data or a new recipe replaces what the page carried, and leaves the other. Raises InvalidInput."""
    chosen, posted = form.cleaned_data, cast(QueryDict, form.data)
    carried = sent_files(posted, MultiValueDict()) if posted.get("packed") else SentFiles(())
    files = tuple(map(_read, chosen.get("file", ()))) or carried.files
    own, name = chosen.get("recipe_file"), chosen.get("recipe")
    if own and name:
        raise InvalidInput.at("", "Choose a built-in recipe or your own, not both.")
    recipe = _read(own) if own else builtin_recipe(name) if name else carried.recipe
    if recipe and not files:
        raise InvalidInput.at("", "A recipe needs a data file.")
    return SentFiles(files, recipe) if files else None


def to_carry(sent: SentFiles) -> dict[str, Any]:
    """Without `fields` if no request could hold them."""
    names = [name for name, _ in (*sent.files, *([sent.recipe] if sent.recipe else []))]
    try:
        return {"names": names, "fields": sent.hidden_fields()}
    except InvalidInput:
        return {"names": names}


def digest_of(value: Any) -> str:
    """The same for a value that is put into a field, and for what a browser then sends."""
    items = value if isinstance(value, list | tuple) else [value or ""]
    return sha256_hex(compact_json(sorted(plain_line_ends(str(item)) for item in items if item)))[:16]


def _read(upload: Any) -> File:
    return upload.name or "", upload.read()
