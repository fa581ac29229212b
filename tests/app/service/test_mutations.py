"""Damaged input gets an answer or a refusal: never a 500, a dead worker or a hang."""

import collections
import contextlib
import json
import random
import re
import typing

import pytest

import graphdef_ir
from graphdef_ir.schemas.edits import Edit
from tests.support import checkpoints, generated, models
from tests.support.regions import collatz
from tests.support.service import refusal
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

ROUNDS = 10 * len(generated.seeds(7))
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
    assert response.status_code in {200, 400, 413, 422}, (
        f"{path} {body!r}: {server.log.read_text()[-3000:]}"
    )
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


@pytest.fixture(scope="module")
def graphs():
    """With calls, branches, loops, variables, constants to fold, and regions."""
    made = [generated.generate(seed).document for seed in range(4)]
    cases = sorted((ROOT / "tests/cases").glob("**/*.pbtxt"))
    return [
        *(json.dumps(document).encode() for document in [*made, collatz()]),
        *map(graphdef_ir.import_json, cases),
    ]


def any_edit(document, rng):
    """One of every kind there is, with keys that name things in `document`."""
    cls = rng.choice(typing.get_args(Edit))
    ids = re.findall(r'"id": ?"([^"]*)"', document.decode())
    one, other = rng.choices(ids, k=2)
    plausible = {
        "node": one,
        "from": one,
        "to": other,
        "nodes": [one],
        "outputs": [one],
        "shape": rng.choice([[-1, 4], [3], []]),
        "text": rng.choice(["0", "false", "[1, 2]"]),
    }
    keys = {key: plausible[key] for key in cls.__struct_encode_fields__ if key in plausible}
    return {"edit": cls.__struct_config__.tag, **keys}


def damaged(document, rng):
    """Still of the schema, so that the damage reaches the passes."""
    root = json.loads(document)
    for _ in range(rng.choice([1, 1, 2, 4])):
        slots = [slot for slot in slots_in(root) if slot[0] is not root]
        parent, key = rng.choice(slots)
        old = parent[key]
        alike = [p[k] for p, k in slots if type(p[k]) is type(old) and type(k) is type(key)]
        alike = [p[k] for p, k in slots if k == key and isinstance(key, str)] or alike
        if rng.random() < 0.2 and key not in ("op", "dtype"):
            del parent[key]
        elif type(old) is int and rng.random() < 0.5:
            parent[key] = rng.choice([-2, -1, 0, 1, 7, 2**16, 2**31 - 1, 2**40])
        elif isinstance(old, str) or isinstance(key, str):
            parent[key] = json.loads(json.dumps(rng.choice(alike)))
    return json.dumps(root).encode()


@pytest.mark.parametrize(
    "path",
    [
        *("/shapes", "/inspect", "/check?shapes=error", "/export?encoding=tfjs&force=true"),
        *("/freeze?simplify=true&drop_writes=true&extract={}", "/edit", "/merge", "/diff"),
    ],
)
def test_damaged_graphs_on_the_routes_that_understand_them(server, graphs, path):
    rng, statuses = random.Random(path), collections.Counter()
    for _ in range(ROUNDS * (3 if path == "/edit" else 1) // 3):
        whole = rng.choice(graphs)
        body, last = damaged(whole, rng), json.loads(whole)["graph"]["nodes"][-1]["id"]
        document = json.loads(body)
        request = {
            "/edit": {"document": document, "edits": [any_edit(whole, rng) for _ in range(2)]},
            "/merge": {"parts": [{"prefix": prefix, "document": document} for prefix in "ab"]},
            "/diff": {"before": json.loads(whole), "after": document},
        }.get(path)
        body = json.dumps(request).encode() if request else body
        statuses[status_of(server, path.format(last), body)] += 1
    assert statuses[200]
    assert not statuses[413], "A job ran into a limit of time or memory."


@pytest.mark.parametrize("save", [models.save_tf1_model, models.save_tf2_model])
def test_damaged_saved_models(server, tmp_path, save):
    save(tmp_path / "saved")
    files, rng = checkpoints.contents(tmp_path / "saved"), random.Random(save.__name__)
    document, statuses = graphdef_ir.import_json(tmp_path / "saved"), collections.Counter()
    for _ in range(ROUNDS // 2):
        name = rng.choice([*files, *["saved_model.pb"] * 4])
        held = damage_bytes(files[name], rng)
        if name == "saved_model.pb" and rng.random() < 0.8:
            with contextlib.suppress(graphdef_ir.GraphDefError):
                held = graphdef_ir.export_model(damaged(document, rng), force=True).model
        path = rng.choice(["/freeze", "/freeze?simplify=true", "/variables?format=npz", "/shapes"])
        statuses[status_of(server, path, checkpoints.zipped(files | {name: held}))] += 1
    assert statuses[200] and statuses[400] + statuses[422]
