from sable.accounts.api import sign_in as api
from sable.api.reference import OpenApi
from sable.api.shapes import OBJECT, TEXT, TIME, describe, operation, record

describe(OpenApi, get=operation(OBJECT))
describe(api.NewNonce, get=operation(record(nonce=TEXT, expires_at=TIME)))
describe(
    api.VerifySignIn,
    post=operation(
        record(session_token=TEXT, expires_at=TIME, name=TEXT), body=record(message=TEXT, signature=TEXT)
    ),
)
