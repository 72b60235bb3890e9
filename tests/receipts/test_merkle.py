import hashlib
import json
from base64 import b64decode

import pytest

from receipts.log import merkle
from tests.needs import PUBLIC_DATA
from tests.receipts.consistency import verify_consistency

VECTORS = PUBLIC_DATA / "data" / "rfc6962"
needs_vectors = pytest.mark.skipif(not VECTORS.is_dir(), reason="the public vectors are absent")

LEAVES = [merkle.leaf_hash(f"entry {number}") for number in range(35)]
INDEXES_AND_SIZES = [(index, size) for size in range(len(LEAVES) + 1) for index in range(size)]
GROWTHS = [(old, new) for old, new in INDEXES_AND_SIZES if old]


def split_of(leaves):
    return max(2**power for power in range(len(leaves)) if 2**power < len(leaves))


def naive_root(leaves):
    if len(leaves) < 2:
        return leaves[0] if leaves else hashlib.sha256(b"").digest()
    split = split_of(leaves)
    return hashlib.sha256(b"\x01" + naive_root(leaves[:split]) + naive_root(leaves[split:])).digest()


def naive_inclusion(index, leaves):
    if len(leaves) == 1:
        return []
    split = split_of(leaves)
    if index < split:
        return [*naive_inclusion(index, leaves[:split]), naive_root(leaves[split:])]
    return [*naive_inclusion(index - split, leaves[split:]), naive_root(leaves[:split])]


def naive_consistency(old, leaves, known=True):
    if old == len(leaves):
        return [] if known else [naive_root(leaves)]
    split = split_of(leaves)
    if old <= split:
        return [*naive_consistency(old, leaves[:split], known), naive_root(leaves[split:])]
    return [*naive_consistency(old - split, leaves[split:], False), naive_root(leaves[:split])]


def store(leaves):
    rows = []

    def lookup(subtrees):
        return {(index, level): rows[index][level] for index, level in subtrees}

    for index, leaf in enumerate(leaves):
        rows.append(merkle.hashes_to_store(index, leaf, lookup))
    return lookup


def flipped(digest):
    return bytes([digest[0] ^ 1]) + digest[1:]


def corruptions(proof):
    yield [*proof, LEAVES[0]]
    yield [LEAVES[0], *proof]
    for place, digest in enumerate(proof):
        for replacement in ([flipped(digest)], [digest[1:]], []):
            yield [*proof[:place], *replacement, *proof[place + 1 :]]


def vectors(kind):
    found = [json.loads(path.read_text()) for path in VECTORS.glob(f"{kind}-*.json")]
    assert found
    return [(vector, [b64decode(digest) for digest in vector["proof"] or []]) for vector in found]


LOOKUP = store(LEAVES)
ROOTS = [naive_root(LEAVES[:size]) for size in range(len(LEAVES) + 1)]


@needs_vectors
def test_published_inclusion_proofs_verify():
    for vector, proof in vectors("inclusion"):
        leaf, root = b64decode(vector["leafHash"]), b64decode(vector["root"])
        assert merkle.verify_inclusion(leaf, vector["leafIdx"], vector["treeSize"], proof, root)


@needs_vectors
def test_published_consistency_proofs_verify():
    for vector, proof in vectors("consistency"):
        roots = b64decode(vector["root1"]), b64decode(vector["root2"])
        assert verify_consistency(vector["size1"], vector["size2"], *roots, proof)


def test_a_leaf_is_hashed_as_utf8_after_a_zero_byte():
    assert merkle.leaf_hash("é") == merkle.leaf_hash(b"\xc3\xa9") == hashlib.sha256(b"\x00\xc3\xa9").digest()


def test_stored_hashes_give_the_root_of_every_size():
    assert [merkle.root(size, LOOKUP) for size in range(len(ROOTS))] == ROOTS


def test_a_frontier_gives_the_root_of_every_size():
    frontier = merkle.Frontier()
    assert frontier.root() == merkle.EMPTY_ROOT == ROOTS[0]
    for size, leaf in enumerate(LEAVES, start=1):
        frontier.append(leaf)
        assert (frontier.size, frontier.root()) == (size, ROOTS[size])


def test_every_leaf_has_the_inclusion_proof_that_the_rfc_defines():
    for index, size in INDEXES_AND_SIZES:
        proof = merkle.inclusion_proof(index, size, LOOKUP)
        assert proof == naive_inclusion(index, LEAVES[:size])
        assert merkle.verify_inclusion(LEAVES[index], index, size, proof, ROOTS[size])


def test_every_pair_of_sizes_has_the_consistency_proof_that_the_rfc_defines():
    for old, new in GROWTHS:
        proof = merkle.consistency_proof(old, new, LOOKUP)
        assert proof == naive_consistency(old, LEAVES[:new])
        assert verify_consistency(old, new, ROOTS[old], ROOTS[new], proof)


def test_inclusion_fails_when_any_one_element_is_wrong():
    for index, size in INDEXES_AND_SIZES:
        leaf, proof, root = LEAVES[index], merkle.inclusion_proof(index, size, LOOKUP), ROOTS[size]
        assert not merkle.verify_inclusion(flipped(leaf), index, size, proof, root)
        assert not merkle.verify_inclusion(leaf, index, size, proof, flipped(root))
        assert not merkle.verify_inclusion(leaf, index, size * 2, proof, root)
        for other in (index - 1, index + 1):
            assert not merkle.verify_inclusion(leaf, other, size, proof, root)
        for corrupt in corruptions(proof):
            assert not merkle.verify_inclusion(leaf, index, size, corrupt, root)


def test_consistency_fails_when_any_one_element_is_wrong():
    for old, new in GROWTHS:
        proof = merkle.consistency_proof(old, new, LOOKUP)
        assert not verify_consistency(old, new, flipped(ROOTS[old]), ROOTS[new], proof)
        assert not verify_consistency(old, new, ROOTS[old], flipped(ROOTS[new]), proof)
        assert not verify_consistency(old, new * 2, ROOTS[old], ROOTS[new], proof)
        assert not verify_consistency(new, old, ROOTS[new], ROOTS[old], proof)
        for corrupt in [[], *corruptions(proof)]:
            assert not verify_consistency(old, new, ROOTS[old], ROOTS[new], corrupt)


@pytest.mark.parametrize(("old", "new"), [(0, 0), (0, 5), (5, 5)])
def test_an_empty_or_unchanged_tree_needs_the_right_root_and_no_proof(old, new):
    assert merkle.consistency_proof(old, new, LOOKUP) == []
    assert verify_consistency(old, new, ROOTS[old], ROOTS[new], [])
    assert not verify_consistency(old, new, flipped(ROOTS[old]), ROOTS[new], [])
    assert not verify_consistency(old, new, ROOTS[old], ROOTS[new], [LEAVES[0]])


def test_bytes_cannot_move_between_a_leaf_and_its_sibling():
    pair = LEAVES[0] + LEAVES[1]
    assert not merkle.verify_inclusion(pair[:31], 0, 2, [pair[31:]], ROOTS[2])


@pytest.mark.parametrize("prove", [merkle.inclusion_proof, merkle.consistency_proof])
@pytest.mark.parametrize("place", [-1, 6])
def test_a_proof_outside_the_tree_is_refused(prove, place):
    with pytest.raises(ValueError, match="from 0 up"):
        prove(place, 5, LOOKUP)


@pytest.mark.parametrize("size", [2**40 - 1, 2**40, 10**12])
def test_each_function_makes_one_lookup_of_logarithmic_size(size):
    counts = []

    def lookup(subtrees):
        counts.append(len(subtrees))
        return dict.fromkeys(subtrees, LEAVES[0])

    merkle.root(size, lookup)
    merkle.hashes_to_store(size | 1, LEAVES[0], lookup)
    for place in (1, size // 3, size - 1):
        merkle.inclusion_proof(place, size, lookup)
        merkle.consistency_proof(place, size, lookup)
    assert len(counts) == 8
    assert max(counts) <= 2 * size.bit_length()
