"""Damaged input gets an answer or a refusal: never a 500, a dead worker or a hang."""

import collections
import json
import random

import pytest

import graphdef_ir
from tests.support.service import refusal
from tests.support.tools import ROOT

ROUNDS = 150
EXAMPLES = ["arg_retval.pbtxt", "generic_function.pbtxt", "name_collisions.json"]
ODD_VALUES = [None, True, -1, 0.5, 2**63, 1e300, "", ":", "^x", "x:9", "\0", [], [[]], {}, {"": 1}]


@pytest.fixture(scope="module")
def documents():
    paths = [ROOT / "examples" / name for name in EXAMPLES]
    return [
        path.read_bytes() if path.suffix == ".json" else graphdef_ir.import_json(path)
        for path in paths
    ]


def damage_bytes(data, rng):
    start = rng.randrange(len(data))
    end = start + rng.choice([1, 1, 1, 2, 8, 64])
    elsewhere = rng.randrange(len(data))
    replacement = rng.choice(
        [
            b"",
            rng.randbytes(end - start),
            bytes([data[start] ^ 1 << rng.randrange(8)]),
            data[start:end] * 3,
            data[elsewhere : elsewhere + end - start],
        ]
    )
    return data[:start] + replacement + (data[end:] if rng.random() < 0.95 else b"")


def damage_value(document, rng):
    """Still JSON, so that the damage gets past the parser."""
    root = json.loads(document)
    slots = list(slots_in(root))
    (parent, key), (other, other_key) = rng.choices(slots, k=2)
    if rng.random() < 0.25:
        del parent[key]
    else:
        parent[key] = rng.choice([json.loads(json.dumps(other[other_key])), rng.choice(ODD_VALUES)])
    return json.dumps(root).encode()


def slots_in(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots_in(value[key])


def status_of(server, path, body):
    response = server.post(path, body)
    assert response.status_code in {200, 400, 413, 422}, f"{path} {body!r}: {response.text}"
    if response.status_code != 200:
        assert refusal(response, response.status_code).message
    elif path == "/import":
        status_of(server, "/export?force=true", response.content)
    return response.status_code


@pytest.mark.parametrize("encoding", ["binary", "text", "json"])
def test_damaged_models(server, documents, encoding):
    rng = random.Random(encoding)
    models = [graphdef_ir.export_model(d, encoding=encoding).model for d in documents]
    bodies = (damage_bytes(rng.choice(models), rng) for _ in range(ROUNDS))
    statuses = collections.Counter(status_of(server, "/import", body) for body in bodies)
    assert statuses[200] and statuses[400]


@pytest.mark.parametrize("damage", [damage_bytes, damage_value])
def test_damaged_documents(server, documents, damage):
    rng = random.Random(damage.__name__)
    paths = ["/export", "/export?force=true&encoding=text", "/export?kind=function_def", "/check"]
    bodies = (damage(rng.choice(documents), rng) for _ in range(ROUNDS))
    statuses = collections.Counter(status_of(server, rng.choice(paths), body) for body in bodies)
    assert statuses[200] and statuses[422]
