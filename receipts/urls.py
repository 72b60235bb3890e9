from django.urls import path

from receipts.api import chat, owned, public
from receipts.pages import receipts, tokens

urlpatterns = [
    path("v1/chat/completions", chat.ChatCompletions.as_view(), name="api-chat"),
    path("v1/credit", owned.Credit.as_view(), name="api-credit"),
    path("v1/chains/<chain_id>", owned.ChainDetail.as_view(), name="api-chain"),
    path("v1/receipts", owned.ReceiptList.as_view(), name="api-receipts"),
    path("v1/receipts/pubkey", public.PublicKeys.as_view(), name="api-public-keys"),
    path("v1/receipts/verify", public.VerifyReceipt.as_view(), name="api-verify-receipt"),
    path("v1/receipts/shared/<request_id>", public.SharedReceipt.as_view(), name="api-shared-receipt"),
    path("v1/receipts/<request_id>", owned.ReceiptDetail.as_view(), name="api-receipt"),
    path("v1/receipts/<request_id>/share", owned.ShareReceipt.as_view(), name="api-share-receipt"),
    path("v1/log/checkpoint", public.Checkpoint.as_view(), name="api-log-checkpoint"),
    path("v1/log/entries", public.Entries.as_view(), name="api-log-entries"),
    path("v1/log/inclusion", public.InclusionProof.as_view(), name="api-log-inclusion"),
    path("v1/log/consistency", public.ConsistencyProof.as_view(), name="api-log-consistency"),
    path("portal/credit", receipts.credit, name="credit"),
    path("portal/tokens", tokens.token_list, name="tokens"),
    path("portal/tokens/<int:token_id>/revoke", tokens.revoke, name="revoke-token"),
    path("portal/receipts", receipts.receipt_list, name="receipts"),
    path("portal/receipts/<request_id>/share", receipts.share, name="share-receipt"),
    path("receipts/<request_id>", receipts.receipt_detail, name="receipt"),
]
