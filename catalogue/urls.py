from django.urls import path

from catalogue.api import models, provider_keys
from catalogue.pages.provider_keys import key_list

urlpatterns = [
    path("v1/models", models.ModelList.as_view(), name="api-models"),
    path("v1/models/<path:model_id>", models.ModelDetail.as_view(), name="api-model"),
    path("v1/provider-keys/<engine_id>", provider_keys.ProviderKeyDetail.as_view(), name="api-provider-key"),
    path("portal/provider-keys", key_list, name="provider-keys"),
]
