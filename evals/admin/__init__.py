"""Published skills only: people's evals are private, also from the operator's pages."""

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.text import Truncator

from evals.models import Skill
from sable.admin.pages import Link, RecordAdmin, admin_url, preformatted


@admin.register(Skill)
class SkillAdmin(RecordAdmin):
    list_display = ("__str__", "opening", "created_at")
    fields = ("sha256", "created_at", "withdrawn", "instructions")
    ordering = ("-created_at",)
    search_fields = ("sha256",)
    search_help_text = "A skill's whole SHA-256, as its run's contract gives it."

    def get_urls(self) -> list[URLPattern]:
        return [self.operator_path("<sha256>/withdraw/", self.withdraw), *super().get_urls()]

    def object_links(self, request: HttpRequest, obj: Skill) -> list[Link]:
        return [] if obj.withdrawn else [("Withdraw", admin_url("evals_skill_withdraw", obj.pk))]

    def withdraw(self, request: HttpRequest, sha256: str) -> HttpResponse:
        skill = self.get_object(request, sha256)
        if request.method != "POST":
            return self.page(request, "admin/evals/withdraw.html", title="Withdraw a skill", skill=skill)
        Skill.objects.filter(pk=skill.pk).update(text="", withdrawn=True)
        self.log_change(request, skill, "Withdrew the text.")
        messages.success(request, "The skill's text is withdrawn.")
        return redirect("admin:evals_skill_change", skill.pk)

    def opening(self, skill: Skill) -> str:
        return "(withdrawn)" if skill.withdrawn else Truncator(skill.text).chars(100)

    def instructions(self, skill: Skill) -> str:
        return preformatted(skill.text)
