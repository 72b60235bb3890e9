"""The form of one variant. It shows every setting, and keeps those that are not the suite's."""

from dataclasses import replace

from django.http import QueryDict

from evals.content import SuiteDraft, Variant, json_object, json_text
from evals.pages.forms.settings import SettingsForm


class VariantForm(SettingsForm):
    def __init__(self, data: QueryDict | None, suite: SuiteDraft, shown: Variant) -> None:
        self._suite, self._variant = suite, shown
        super().__init__(data, replace(suite.as_variant(shown), name=shown.name))
        del self.fields["model"]

    def variant(self) -> Variant | None:
        if not (draft := self.draft(())):
            return None
        if any(other.name == draft.name != self._variant.name for other in self._suite.variants):
            self.add_error("name", "Another variant has this name.")
            return None
        usual, before = self._suite.settings.document(), json_object(self._variant.changes)
        # A setting that the variant gave stays its own while it is left alone, even if the suite's agrees.
        changes = {
            key: value
            for key, value in draft.settings.document().items()
            if value != usual[key] or (key in before and value == before[key])
        }
        return replace(self._variant, name=draft.name or "", changes=json_text(changes))
