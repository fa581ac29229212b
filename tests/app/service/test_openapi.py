import json
import subprocess

import pytest

from tests.support.tools import ROOT, environment

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def openapi(server):
    return server.get("/openapi.json").json()


def operations(openapi):
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            yield method, path, operation


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def test_the_service_gives_the_committed_document(openapi):
    assert json.loads((ROOT / "docs" / "openapi.json").read_text(encoding="utf-8")) == openapi


def test_everything_has_a_description(openapi):
    described = dict(openapi["components"]["schemas"])
    for _, path, operation in operations(openapi):
        described[path] = operation
        described |= {f"{path}?{p['name']}": p for p in operation.get("parameters", [])}
    for schema in objects_in(openapi):
        fields = schema.get("properties", {})
        described |= {f"{schema['title']}.{name}": field for name, field in fields.items()}
    assert "Node.inputs" in described
    assert [name for name, part in described.items() if not part.get("description")] == []


def test_every_operation_has_a_short_id_and_declares_its_refusals(openapi):
    problem = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for method, _, operation in operations(openapi):
        assert operation["operationId"].isalpha()
        refusals = {key: value for key, value in operation["responses"].items() if key != "200"}
        assert set(refusals) >= ({"400", "413", "422", "503"} if method == "post" else {"422"})
        assert all(refusal["content"] == problem for refusal in refusals.values())


def test_every_operation_works_with_its_examples(server, openapi):
    for method, path, operation in operations(openapi):
        if path == "/variables":
            continue  # It takes only an archive, which cannot stand in JSON.
        values = {
            parameter["name"]: next(iter(parameter["examples"].values()))["value"]
            for parameter in operation.get("parameters", [])
            if parameter["required"]
        }
        body = operation.get("requestBody")
        example = body and body["content"]["application/json"]["example"]
        response = server.client.request(method, path.format(**values), json=example)
        assert response.status_code == 200, f"{path}: {response.text}"
        assert response.headers.get("Graphdef-Warnings", "0") == "0"


def test_schemathesis_finds_no_fault(server, tmp_path):
    # The other checks expect every body that fits the schema to be a sound graph.
    checks = [
        "not_a_server_error",
        "status_code_conformance",
        "content_type_conformance",
        "response_headers_conformance",
        "response_schema_conformance",
        "unsupported_method",
    ]
    options = {
        "checks": ",".join(checks),
        # The coverage phase takes minutes for each route that takes a document.
        "phases": "examples,fuzzing",
        "max-examples": 15,
        "seed": 1,
        "request-timeout": 30,
        "suppress-health-check": "all",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    finished = subprocess.run(
        ["schemathesis", "run", f"{server.url}/openapi.json", *flags],
        cwd=tmp_path,
        env=environment(),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
