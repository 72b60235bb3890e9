from sable.canonical import timestamp


def write_message(*, domain, address, uri, nonce, issued_at, scheme=None, statement=None, **optional):
    """As another program may write one, with any of EIP-4361's optional fields."""
    expiration_time, not_before = optional.get("expiration_time"), optional.get("not_before")
    fields = {
        "URI": uri,
        "Version": "1",
        "Chain ID": optional.get("chain_id", 1),
        "Nonce": nonce,
        "Issued At": timestamp(issued_at),
        "Expiration Time": expiration_time and timestamp(expiration_time),
        "Not Before": not_before and timestamp(not_before),
        "Request ID": optional.get("request_id"),
    }
    site = f"{scheme}://{domain}" if scheme else domain
    lines = [f"{site} wants you to sign in with your Ethereum account:", address]
    lines += ["", statement, ""] if statement else ["", ""]
    lines += [f"{label}: {value}" for label, value in fields.items() if value is not None]
    if resources := optional.get("resources"):
        lines += ["Resources:", *(f"- {resource}" for resource in resources)]
    return "\n".join(lines)
