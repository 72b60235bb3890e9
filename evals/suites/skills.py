"""A runner's saved skills. They are private: only a challenge run publishes a skill's text."""

from django.db import transaction

from evals.models import SavedSkill
from evals.suites import storage
from receipts.allowances import lock_account
from sable.accounts.models import Account
from sable.errors import InvalidInput

MAX_SAVED_SKILLS = 200


@transaction.atomic
def save_skill(account: Account, name: str, text: str, *, editing: SavedSkill | None = None) -> SavedSkill:
    """Never writes over another skill. Saving the same name and text twice is harmless."""
    lock_account(account.pk)  # two saves cannot both take a name
    namesake = account.saved_skills.filter(name=name).first()
    if namesake and namesake != editing:
        if editing is None and namesake.text == text:
            return namesake
        raise InvalidInput.at("name", "You have another skill with this name.")
    if editing is None and account.saved_skills.count() >= MAX_SAVED_SKILLS:
        raise InvalidInput.at("name", f"You have {MAX_SAVED_SKILLS} skills, which is the limit. Delete one.")
    skill, size = editing or SavedSkill(account=account), storage.row_bytes([text])
    # Read again under the lock, since another request may have shrunk or deleted it.
    before = account.saved_skills.filter(pk=skill.pk).values_list("stored_bytes", flat=True).first()
    storage.check_space(account, size - (before or 0))
    skill.name, skill.text, skill.stored_bytes = name, text, size
    skill.save()
    return skill
