from django.urls import path

from catalogue.api import models as api
from catalogue.pages import provider_keys as key_pages

urlpatterns = [
    path("v1/models", api.ModelList.as_view(), name="api-models"),
    path("v1/models/<path:model_id>", api.ModelDetail.as_view(), name="api-model"),
    path("v1/provider-keys/<engine_id>", api.ProviderKeyDetail.as_view(), name="api-provider-key"),
    path("portal/provider-keys", key_pages.key_list, name="provider-keys"),
]
