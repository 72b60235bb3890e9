from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from django.contrib import admin
from django.contrib.admin.utils import quote, unquote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.functional import cached_property
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe

from sable.admin.editing import as_an_edit, as_it_was_typed, choose_again, table_parts
from sable.forms.edits import Part, locked_for_a_post, seen_by
from sable.forms.kept import typed
from sable.forms.once import acted

Link = tuple[str, str]  # its words and its address


def is_operator(request: HttpRequest) -> bool:
    return request.user.is_superuser


def admin_url(name: str, *ids: object, **query: Any) -> str:
    url = reverse(f"admin:{name}", args=[quote(str(pk)) for pk in ids])
    return f"{url}?{urlencode(query, doseq=True)}" if query else url


def preformatted(text: str) -> str:
    return format_html("<pre>{}</pre>", text) if text else "none"


class SableAdmin(admin.ModelAdmin):  # type: ignore[type-arg]  # not subscriptable at run time
    """Adds pages of our own, and buttons that lead to them."""

    show_facets = admin.ShowFacets.NEVER

    def list_links(self, request: HttpRequest) -> list[Link]:
        return []

    def object_links(self, request: HttpRequest, obj: Any) -> list[Link]:
        return []

    def other_parts(self, request: HttpRequest, obj: Any) -> list[Part]:
        """What its page shows, and a save would write, beside the fields of its form."""
        tables = (table(instance=obj) for table, _ in self.get_formsets_with_inlines(request, obj))
        return [part for table in tables for part in table_parts(table, seen_by(request))]

    def saving(self, request: HttpRequest, object_id: str | None) -> AbstractContextManager[None]:
        """What a save is done under, from its first read."""

        def lock() -> None:
            if object_id:
                pk = self.get_object(request, unquote(object_id)).pk
                self.model.objects.select_for_update(no_key=True).filter(pk=pk).exists()

        return locked_for_a_post(request, lock)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form_class = self.form_class(request, obj, change=change, **options)
        return as_an_edit(form_class, request, lambda: self.other_parts(request, obj))

    def form_class(self, request: HttpRequest, obj: Any, **options: Any) -> Any:
        return super().get_form(request, obj, **options)

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        with self.saving(request, object_id), as_it_was_typed(request):
            response: HttpResponse = self._changeform_view(request, object_id, form_url, extra_context)  # type: ignore[attr-defined]
        if "popup_response_data" in (getattr(response, "context_data", None) or ()):  # it closes a popup
            return acted(response, admin_url(f"{self.opts.app_label}_{self.opts.model_name}_changelist"))
        return response

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = str(self.opts.verbose_name_plural).capitalize()
        page: Any = super().changelist_view(request, {"title": title, "links": self.list_links(request)})
        if request.method == "GET" and (chosen := typed(request)) and hasattr(page, "context_data"):
            choose_again(page.context_data, chosen)
        return page  # type: ignore[no-any-return]

    def action_checkbox(self, obj: Any) -> SafeString:
        box = super().action_checkbox(obj)
        return mark_safe(box.replace("<input", "<input checked", 1)) if hasattr(obj, "was_chosen") else box

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **options: Any
    ) -> HttpResponse:
        if context["original"]:
            context["links"] = self.object_links(request, context["original"])
        return super().render_change_form(request, context, *args, **options)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        if (found := super().get_object(request, object_id, from_field)) is None:
            raise Http404
        return found

    def operator_path(self, route: str, view: Callable[..., HttpResponse]) -> URLPattern:
        def guarded(request: HttpRequest, **arguments: str) -> HttpResponse:
            if not is_operator(request):
                raise PermissionDenied
            return view(request, **arguments)

        name = f"{self.opts.app_label}_{self.opts.model_name}_{view.__name__}"
        return path(route, self.admin_site.admin_view(guarded), name=name)

    def page(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        request.current_app = self.admin_site.name
        shared = self.admin_site.each_context(request) | {"opts": self.opts}
        return TemplateResponse(request, template, shared | context)


class NewestRows(Paginator):  # type: ignore[type-arg]
    """Stops counting, since counting every row of a large table takes longer than showing a page of it."""

    limit = 10_000

    @cached_property
    def count(self) -> int:
        assert isinstance(self.object_list, QuerySet)
        return self.object_list.order_by().values("pk")[: self.limit].count()


class RecordAdmin(SableAdmin):
    """History, which nobody may change. Its `search_fields` are indexed, and are matched whole."""

    actions = None
    ordering: ClassVar[tuple[str, ...]] = ("-pk",)
    paginator = NewestRows
    show_full_result_count = False
    sortable_by = ()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        if not (term := search_term.strip()):
            return queryset, False
        # One field at a time, because an OR across tables uses no index.
        matches = (queryset.filter(**{field: term}) for field in self.search_fields)
        return next((rows for rows in matches if rows.exists()), queryset.none()), False
