"""Every template has these. The first takes the place of Django's, so that no posting form lacks a stamp."""

from typing import Any

from django import template
from django.middleware.csrf import get_token
from django.utils.html import format_html

from sable.forms.edits import edit_of
from sable.forms.kept import kept_of
from sable.forms.stamps import FIELD, new_stamp, stamp_in

register = template.Library()


@register.simple_tag(takes_context=True)
def csrf_token(context: template.RequestContext) -> str:
    request = context.request
    edit, kept = edit_of(request), kept_of(request)
    earlier = None if kept else stamp_in(request.POST)
    kept_id = kept.id if kept else earlier.kept_id if earlier else ""
    return format_html(
        '<input type="hidden" name="csrfmiddlewaretoken" value="{}">'
        '<input type="hidden" name="{}" value="{}">',
        get_token(request),
        FIELD,
        new_stamp(request, edit.digests if edit else {}, kept_id, edit.showings if edit else {}),
    )


@register.inclusion_tag("sable/form_notice.html", takes_context=True)
def form_notice(context: template.Context) -> dict[str, Any]:
    if (request := context.get("request")) is None:  # as on the page for a server fault
        return {}
    edit, kept = edit_of(request), kept_of(request)
    lost_files = kept and ("files" in kept.left_out or (kept.files and not request.FILES))
    return {"changes": edit.changes if edit else (), "kept": kept, "lost_files": lost_files}
