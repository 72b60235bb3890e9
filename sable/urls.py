from django.contrib import admin
from django.urls import include, path

from sable.pages.reference import OpenApi, reference_page

admin.autodiscover()
admin.site.site_header = admin.site.site_title = "Sable admin"
admin.site.index_title = "Operate"

urlpatterns = [
    path("", include("arena.urls")),
    path("", include("evals.urls")),
    path("", include("receipts.urls")),
    path("", include("catalogue.urls")),
    path("", include("sable.accounts.urls")),
    path("v1/openapi.json", OpenApi.as_view(), name="api-openapi"),
    path("api", reference_page, name="api-reference"),
    path("admin/", admin.site.urls),
]

handler400 = "sable.pages.refusals.bad_request"
handler403 = "sable.pages.refusals.forbidden"
handler404 = "sable.pages.refusals.not_found"
handler500 = "sable.pages.refusals.server_error"
