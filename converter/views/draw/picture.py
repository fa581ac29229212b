"""Chooses the body to draw, and draws it."""

from msgspec.structs import replace

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.serde.regions.origins import Origins
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.converter.views.draw.layout import lay_out
from graphdef_ir.converter.views.draw.scene import compose
from graphdef_ir.converter.views.draw.svg import write_svg
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Body, Graph


def draw(model: Model, function: str | None, expand: list[str]) -> str:
    document = model.document
    body, pointer = _chosen_body(document, function, model.origins)
    index = next((i for i, function in enumerate(document.functions) if function is body), None)
    module = to_core(document if pointer else replace(document, graph=Graph(name=body.name)))
    graph = module.graphs[0] if index is None else module.functions[index]
    scene = compose(graph, pointer, module.by_id, expand)
    return write_svg(scene, lay_out(scene))


def _chosen_body(document: Document, function: str | None, origins: Origins) -> tuple[Body, str]:
    """Return the graph or the function, and its JSON Pointer."""
    functions = [(f, origins.pointer(f"/functions/{i}")) for i, f in enumerate(document.functions)]
    functions.sort(key=lambda pair: "/regions/" in pair[1])
    found: list[tuple[Body, str]] = [(document.graph, "/graph")] if document.graph else []
    found += functions
    if function is None:
        return found[0] if found else (Graph(name="An empty library"), "")
    if chosen := [f for f in found if f[1] == function] or [
        f for f in functions if f[0].id == function
    ]:
        return chosen[0]
    near = suggest(function, (entry.id for entry in document.functions), 3)
    raise InvalidError.of("unknown-function", f"No function {quote(function)}.{near}")
