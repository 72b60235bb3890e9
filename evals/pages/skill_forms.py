from typing import Any

from django import forms

from sable.limits import MAX_NAME_CHARS, MAX_SKILL_BYTES
from sable.reading.fields import display_name, plain_line_ends, size_bytes


class SkillText(forms.CharField):
    """The text as typed. Browsers send each line end as CRLF, which would change its size and hash."""

    widget = forms.Textarea(attrs={"rows": 8})

    def __init__(self, **options: Any) -> None:
        super().__init__(strip=False, **options)

    def to_python(self, value: Any) -> str:
        return plain_line_ends(super().to_python(value) or "")

    def validate(self, value: str) -> None:
        super().validate(value)
        if (size := size_bytes(value)) > MAX_SKILL_BYTES:
            raise forms.ValidationError(
                f"The skill has {size:,} bytes, and the limit is {MAX_SKILL_BYTES:,}."
            )


class SkillName(forms.CharField):
    widget = forms.TextInput(attrs={"maxlength": MAX_NAME_CHARS, "autocomplete": "off"})

    def validate(self, value: str) -> None:
        super().validate(value)
        try:
            if value:
                display_name(value)
        except ValueError as error:
            raise forms.ValidationError(f"The name {error}.") from None


class SkillForm(forms.Form):
    name = SkillName(label_suffix="")
    text = SkillText(
        label="Instructions",
        label_suffix="",
        help_text="Up to 8 KiB; a challenge may allow less. Sent as the system message of every task.",
    )
