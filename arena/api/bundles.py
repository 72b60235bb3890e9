from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from rest_framework.request import Request

from arena.evidence import bundle_of
from arena.models import Run
from sable.api.views import PublicView


class RunBundle(PublicView):
    def get(self, request: Request, run_id: str) -> StreamingHttpResponse:
        """A closed run's evidence, as one file that `sable audit` checks with no network."""
        run = get_object_or_404(Run.objects.select_related("policy"), pk=run_id)
        headers = {"Content-Disposition": f'attachment; filename="{run.id}.sable.jsonl"'}
        return StreamingHttpResponse(bundle_of(run), content_type="application/x-ndjson", headers=headers)
