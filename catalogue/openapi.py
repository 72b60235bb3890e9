from catalogue.api import models as api
from sable.api.shapes import COUNT, FLAG, TEXT, describe, list_of, nullable, operation, paged, record

PRICE = record(prompt=COUNT, cached=COUNT, completion=COUNT, margin_bps=COUNT)
MODEL = record(
    id=TEXT,
    object=TEXT,
    created=COUNT,
    owned_by=TEXT,
    name=TEXT,
    aliases=list_of(TEXT),
    engines=list_of(record(id=TEXT, runner_keys=FLAG)),
    context_tokens=nullable(COUNT),
    price=PRICE,
    judge=FLAG,
)

describe(api.ModelList, get=operation(paged(MODEL)))
describe(api.ModelDetail, get=operation(MODEL))
describe(
    api.ProviderKeyDetail,
    put=operation(record(engine=TEXT, saved=FLAG), body=record(api_key=TEXT)),
    delete=operation({204: None}),
)
