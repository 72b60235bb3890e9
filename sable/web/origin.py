from django.conf import settings
from django.http import HttpRequest


def site_origin(request: HttpRequest) -> str:
    """This deployment's scheme, host and port. With no SABLE_PUBLIC_URL only loopback hosts are allowed."""
    return settings.SABLE_PUBLIC_URL or f"{request.scheme}://{request.get_host()}"
