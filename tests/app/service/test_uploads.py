import base64
import gzip
import random

import httpx
import pytest

import graphdef_ir
from tests.support.service import DOCUMENT, MODEL, document_of, refusal, wait_until_clean

pytestmark = pytest.mark.slow

GZIP = {"Content-Encoding": "gzip"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + MODEL + b"\r\n"


@pytest.fixture(scope="module")
def heavy_model():
    """Several batches long, and full of what looks like the start of a boundary."""
    data = random.Random(0).randbytes(3_000_000) + b"\r\n--" * 1000
    tensor = {"dtype": "uint8", "shape": [len(data)], "data": base64.b64encode(data).decode()}
    node = {"id": "w", "op": "Const", "attrs": {"value": {"tensor": tensor}}}
    return graphdef_ir.export_model(document_of(node)).model


@pytest.fixture(autouse=True)
def no_file_is_left(server):
    yield
    wait_until_clean(server)


def test_a_large_model_comes_back_exactly(server, heavy_model):
    imported = server.post("/import", heavy_model)
    assert imported.headers["Content-Length"] == str(len(imported.content))
    exported = server.post("/export", imported.content)
    assert exported.content == heavy_model
    assert exported.headers["Graphdef-Renames"] == "0"


def test_a_body_may_be_chunked(server):
    response = server.post("/import", iter([MODEL[:10], MODEL[10:]]))
    assert response.content == graphdef_ir.import_json(MODEL)


def test_detached_weights_travel_as_a_part(server, heavy_model):
    document = server.post("/import?weights=detach", files={"file": heavy_model}).content
    assert len(document) < 1000
    exported = server.post("/export", files={"weights": heavy_model, "document": document})
    assert exported.content == heavy_model
    refusal(server.post("/export", files={"document": document}), 422)


def test_a_part_needs_no_file_name(server):
    response = server.post("/import", PART + b"--b--\r\n", headers=MULTIPART)
    assert response.content == graphdef_ir.import_json(MODEL)


def test_an_option_among_the_parts_is_sent_to_the_query(server):
    response = server.post("/import", files={"file": MODEL}, data={"encoding": "text"})
    assert "in the URL's query" in refusal(response, 422).message


@pytest.mark.parametrize(
    ("names", "code", "said"),
    [
        (["document", "wieghts"], "unknown-part", "Did you mean 'weights'?"),
        (["../document"], "unknown-part", "takes 'document', 'weights'"),
        (["document", "document"], "repeated-part", "'document'"),
        (["weights"], "missing-part", "'document'"),
    ],
)
def test_wrong_parts_are_refused(server, names, code, said):
    diagnostic = refusal(server.post("/export", files=[(name, DOCUMENT) for name in names]), 422)
    assert diagnostic.code == code
    assert said in diagnostic.message


@pytest.mark.parametrize(
    ("route", "name"),
    [("/edit", "weights"), ("/freeze", "checkpoint"), ("/check", "weights"), ("/diff", "after")],
)
def test_an_optional_part_alone_is_refused(server, route, name):
    assert refusal(server.post(route, files={name: MODEL}), 422).code == "missing-part"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (PART, "multipart/form-data; boundary=b"),
        (MODEL, "multipart/form-data; boundary=b"),
        (PART + b"--b--\r\n", "multipart/form-data"),
        (PART + b"--b--\r\n", "multipart/form-data; boundary=" + "b" * 1000),
    ],
    ids=["cut short", "not multipart", "no boundary", "long boundary"],
)
def test_broken_multipart_is_refused(server, body, content_type):
    response = server.post("/import", body, headers={"Content-Type": content_type})
    assert refusal(response, 400).code == "bad-multipart"


def test_a_body_may_be_gzipped_in_several_members(server, heavy_model):
    body = gzip.compress(heavy_model[:2_000_000], 1) + gzip.compress(heavy_model[2_000_000:], 1)
    response = server.post("/import", body, headers=GZIP)
    assert response.content == graphdef_ir.import_json(heavy_model)


@pytest.mark.parametrize("size", [2**20 - 1, 2**20, 2**20 + 1, 3 * 2**20])
def test_a_small_gzip_may_inflate_to_many_pieces(server, size):
    response = server.post("/import", gzip.compress(MODEL.rjust(size, b"\n")), headers=GZIP)
    assert response.content == graphdef_ir.import_json(MODEL)


def test_multipart_may_be_gzipped(server):
    request = httpx.Request("POST", server.url, files={"file": MODEL})
    headers = GZIP | {"Content-Type": request.headers["Content-Type"]}
    response = server.post("/import", gzip.compress(request.read()), headers=headers)
    assert response.content == graphdef_ir.import_json(MODEL)


@pytest.mark.parametrize(
    "body",
    [MODEL, gzip.compress(MODEL)[:-4], gzip.compress(MODEL) + b"junk", b""],
    ids=["plain", "cut short", "junk after it", "empty"],
)
def test_broken_gzip_is_refused(server, body):
    assert refusal(server.post("/import", body, headers=GZIP), 400).code == "bad-gzip"


def test_another_content_encoding_is_refused(server):
    response = server.post("/import", MODEL, headers={"Content-Encoding": "br"})
    assert refusal(response, 415).code == "unsupported-encoding"
    assert response.headers["Accept-Encoding"] == "gzip"
