from contextlib import AbstractContextManager
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from catalogue.admin import forms
from catalogue.files import read_catalogue
from catalogue.loading import load_catalogue, lock_catalogue
from catalogue.models import Alias, Engine, Guardrail, Model, Route
from catalogue.targets import platform_key
from sable.admin.pages import Link, SableAdmin, admin_url
from sable.errors import InvalidInput
from sable.forms.edits import locked_for_a_post
from sable.money import column_usd


class CatalogueAdmin(SableAdmin):
    def saving(self, request: HttpRequest, object_id: str | None = None) -> AbstractContextManager[None]:
        return locked_for_a_post(request, lock_catalogue)

    def delete_view(self, request: HttpRequest, *args: Any, **options: Any) -> HttpResponse:
        with self.saving(request):
            return super().delete_view(request, *args, **options)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        with self.saving(request):  # its action deletes rows
            return super().changelist_view(request, extra_context)

    def list_links(self, request: HttpRequest) -> list[Link]:
        return [("Upload a catalogue", admin_url("catalogue_model_upload"))]


@admin.register(Engine)
class EngineAdmin(CatalogueAdmin):
    form = forms.EngineForm
    list_display = ("id", "base_url", "api", "key", "concurrency", "runner_keys")

    def get_readonly_fields(self, request: HttpRequest, obj: Engine | None = None) -> tuple[str, ...]:
        return ("id", "key") if obj else ()

    @admin.display(description="Key")
    def key(self, engine: Engine) -> str:
        if not engine.api_key_env:
            return "none needed"
        return f"{engine.api_key_env} is {'set' if platform_key(engine) else 'not set'} on this server"


class RouteInline(admin.TabularInline):  # type: ignore[type-arg]
    model = Route
    form = forms.RouteForm
    formset = forms.RouteSet

    def get_extra(self, request: HttpRequest, obj: Model | None = None, **options: Any) -> int:
        return 0 if obj else 1


class AliasInline(admin.TabularInline):  # type: ignore[type-arg]
    model = Alias
    form = forms.AliasForm
    formset = forms.RowSet
    extra = 0


@admin.register(Model)
class ModelAdmin(CatalogueAdmin):
    form = forms.ModelForm
    inlines = (RouteInline, AliasInline)
    list_display = ("id", "name", "prompt", "completion", "engines", "also_called", "judge_of_rubrics")
    search_fields = ("id", "name")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Model]:
        return super().get_queryset(request).prefetch_related("routes", "aliases")

    def get_readonly_fields(self, request: HttpRequest, obj: Model | None = None) -> tuple[str, ...]:
        return ("id",) if obj else ()

    def get_urls(self) -> list[URLPattern]:
        return [self.operator_path("upload/", self.upload), *super().get_urls()]

    def save_model(self, request: HttpRequest, obj: Model, form: Any, change: bool) -> None:
        obj.is_judge = form.cleaned_data["judge"]
        if obj.is_judge:
            Model.objects.filter(is_judge=True).update(is_judge=False)
        obj.save()

    def upload(self, request: HttpRequest) -> HttpResponse:
        form = forms.UploadForm(request.POST if request.method == "POST" else None, request.FILES or None)
        if form.is_valid():
            file = form.cleaned_data["file"]
            try:
                load_catalogue(draft := read_catalogue(file.read(), file.name))
            except InvalidInput as error:
                for fault in error.faults:
                    form.add_error("file", str(fault))
            else:
                counts = f"engines: {len(draft.engines)}, models: {len(draft.models)}"
                messages.success(request, f"Loaded {counts}, guardrails: {len(draft.guardrails)}.")
                return redirect("admin:catalogue_model_changelist")
        return self.page(request, "admin/catalogue/upload.html", title="Upload a catalogue", form=form)

    @admin.display(description="Prompt, per million", ordering="prompt_price")
    def prompt(self, model: Model) -> str:
        return column_usd(model.prompt_price)

    @admin.display(description="Completion, per million", ordering="completion_price")
    def completion(self, model: Model) -> str:
        return column_usd(model.completion_price)

    def engines(self, model: Model) -> str:
        return ", ".join(route.engine_id for route in model.routes.all())

    @admin.display(description="Aliases")
    def also_called(self, model: Model) -> str:
        return ", ".join(alias.name for alias in model.aliases.all())

    @admin.display(description="Judge")
    def judge_of_rubrics(self, model: Model) -> str:
        return "yes" if model.is_judge else ""


@admin.register(Guardrail)
class GuardrailAdmin(CatalogueAdmin):
    form = forms.GuardrailForm
    list_display = ("name", "pattern")
    ordering = ("name",)
