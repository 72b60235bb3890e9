"""Form fields that apply the same checkers as the file readers."""

from collections.abc import Callable
from typing import Any

from django import forms

from sable.money import plain_usd
from sable.reading.fields import micro_usd, plain_line_ends


class CheckedField(forms.CharField):
    """Cleans to what `check` returns, and shows the cause that it raises."""

    def __init__(self, check: Callable[[Any], Any], **options: Any) -> None:
        super().__init__(**options)
        self.check = check

    def to_python(self, value: Any) -> Any:
        if not (text := super().to_python(value)):
            return text
        try:
            return self.check(text)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class UsdField(CheckedField):
    """Typed and shown in dollars; cleans to micro-USD, or to None if it is left empty."""

    def __init__(self, check: Callable[[Any], int] = micro_usd, **options: Any) -> None:
        widget = forms.TextInput({"inputmode": "decimal", "size": 14})
        super().__init__(check, empty_value=None, widget=widget, **options)

    def prepare_value(self, value: Any) -> Any:
        return plain_usd(value) if isinstance(value, int) else value


class MonthlyCapField(UsdField):
    def __init__(self) -> None:
        help_text = "Leave it empty for no cap. A cap of 0 refuses every call."
        super().__init__(label="Monthly cap in USD", required=False, help_text=help_text)


class VerbatimField(forms.CharField):
    """Keeps outer whitespace, and undoes the CRLF that a browser sends for every kind of line end."""

    def __init__(self, *, rows: int, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows, "class": "verbatim", "spellcheck": "false"})
        super().__init__(strip=False, widget=widget, **options)

    def to_python(self, value: Any) -> str:
        return plain_line_ends(super().to_python(value) or "")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return not self.disabled and self.to_python(initial) != self.to_python(data)


def verbatim(form: forms.BaseForm, name: str) -> str:
    """The text of a VerbatimField.

    A browser rewrites line ends, so a field that was left alone gives the stored text, not the sent one.
    """
    text: str | None = form.cleaned_data.get(name) if name in form.changed_data else form.initial.get(name)
    return text or ""
