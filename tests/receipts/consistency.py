"""What a witness does with the log's consistency proofs, as in RFC 9162 section 2.1.4.2."""

from receipts.log.merkle import EMPTY_ROOT, HASH_BYTES, node_hash


def verify_consistency(old, new, old_root, new_root, proof):
    if not 0 <= old <= new or any(len(each) != HASH_BYTES for each in (old_root, new_root, *proof)):
        return False
    if old in (0, new):
        return not proof and (old > 0 or old_root == EMPTY_ROOT) and (old < new or old_root == new_root)
    if not proof:
        return False
    start, *path = proof if old & (old - 1) else [old_root, *proof]
    first, last, old_hash, new_hash = old - 1, new - 1, start, start
    while first & 1:
        first, last = first >> 1, last >> 1
    for node in path:
        if not last:
            return False
        if first & 1 or first == last:
            old_hash, new_hash = node_hash(node, old_hash), node_hash(node, new_hash)
            while first and not first & 1:
                first, last = first >> 1, last >> 1
        else:
            new_hash = node_hash(new_hash, node)
        first, last = first >> 1, last >> 1
    return (old_hash, new_hash, last) == (old_root, new_root, 0)
