import pytest

from evals.models import SavedSkill, Skill
from evals.suites import skills
from tests.factories import AccountFactory

PAGE = "/portal/skills"


def test_a_skill_is_written_edited_and_deleted_in_private(portal):
    listed = portal.post(PAGE, {"name": "<b>Brief</b>", "text": "\r\n One.\r\n</textarea> "}, follow=True)
    skill = SavedSkill.objects.get()
    assert (skill.text, Skill.objects.count()) == ("\n One.\n</textarea> ", 0)
    assert "<b>" not in listed.text
    portal.post(f"{PAGE}/{skill.pk}", {"name": "Long", "text": "Two."})
    assert list(SavedSkill.objects.values_list("name", "text")) == [("Long", "Two.")]
    assert "A run that used it keeps the text" in portal.get(f"{PAGE}/{skill.pk}/delete").text
    assert SavedSkill.objects.exists()
    portal.post(f"{PAGE}/{skill.pk}/delete")
    assert not SavedSkill.objects.exists()


def test_the_limit_counts_a_line_end_as_one_byte(portal):
    assert portal.post(PAGE, {"name": "Full", "text": "a\r\n" * 4096}).status_code == 302


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "é" * 4097},
        {"text": ""},
        {"text": "\0"},
        {"name": " "},
        {"name": "\0"},
        {"name": "a\nb"},
        {"name": "n" * 201},
    ],
)
def test_a_bad_skill_is_refused_beside_its_field(portal, fields):
    response = portal.post(PAGE, {"name": "Brief", "text": "One."} | fields)
    assert (response.status_code, list(response.context["form"].errors)) == (400, list(fields))


def test_a_name_is_never_written_over(portal):
    statuses = [
        portal.post(PAGE, {"name": "Brief", "text": text}).status_code for text in ("One.", "One.", "Two.")
    ]
    assert (statuses, SavedSkill.objects.get().text) == ([302, 302, 400], "One.")


def test_an_account_has_a_limited_number_of_skills(portal, monkeypatch):
    monkeypatch.setattr(skills, "MAX_SAVED_SKILLS", 1)
    assert [portal.post(PAGE, {"name": name, "text": "One."}).status_code for name in "ab"] == [302, 400]


def test_an_outsider_cannot_see_or_change_a_skill(portal):
    skill = skills.save_skill(AccountFactory(), "Theirs", "One.")
    path, edit = f"{PAGE}/{skill.pk}", {"name": "Mine", "text": "Two."}
    assert "Theirs" not in portal.get(PAGE).text
    assert {
        portal.get(path).status_code,
        portal.post(path, edit).status_code,
        portal.post(f"{path}/delete").status_code,
    } == {404}
    portal.logout()
    assert portal.get(PAGE).url.startswith("/portal/sign-in")
