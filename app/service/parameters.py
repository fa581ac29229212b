"""Derives a route's query parameters from the declaration of its options."""

from typing import Any, NamedTuple

from fastapi import Request
from pydantic import BaseModel, Field, create_model

from graphdef_ir.app.service.answers import Refusal
from graphdef_ir.converter.api.text import quote, suggest
from graphdef_ir.schemas.options import Option, Source, declared

_REPEATABLE = "May be repeated, or hold several with `{}` between them."


class Parameters(NamedTuple):
    """The options of an operation, and the parameters that choose the form of its answer."""

    options: Any
    own: tuple[Option, ...] = ()
    without: tuple[str, ...] = ()

    def by_spelling(self) -> dict[str, Option]:
        in_query = [
            o for o in declared(self.options) if o.type != Source and o.name not in self.without
        ]
        return {name: option for option in (*in_query, *self.own) for name in option.spellings}

    def model(self) -> type[BaseModel]:
        """The model by which FastAPI validates and describes the query."""
        fields: dict[str, Any] = {n: _field(n, option) for n, option in self.by_spelling().items()}
        return create_model(self.options.__name__, **fields)

    def given(self, request: Request, query: BaseModel) -> dict[str, Any]:
        """The keyword arguments of the job."""
        options, given = self.by_spelling(), {}
        for name in request.query_params:
            option, texts = options[name], request.query_params.getlist(name)
            if option.is_repeatable:
                entries = (entry for text in texts for entry in text.split(_separator(option)))
                given[name] = [
                    entry.strip() for entry in entries if entry.strip()
                ] or option.default
            elif len(texts) > 1:
                raise Refusal(422, "bad-parameter", f"The parameter {quote(name)} is given twice.")
            else:
                # /freeze has a part that is also named `weights`.
                given["tensors" if name == "weights" and self.own else name] = getattr(query, name)
        return given


def _field(name: str, option: Option) -> tuple[Any, Any]:
    text = option.about.help if name == option.name else f"The same as `{option.name}`."
    if option.about.left_out:
        text += f" Default: {option.about.left_out}."
    if option.is_repeatable:
        form = f" Each is `{option.about.metavar}`." * option.takes_pairs
        return str, Field("", description=f"{text}{form} {_REPEATABLE.format(_separator(option))}")
    if option.default == ():  # The list of edits, in JSON.
        return str, Field("", description=text)
    return option.type, Field(
        option.default, description=text, ge=1 if option.type is int else None
    )


def _separator(option: Option) -> str:
    """The value of a pair may hold commas, as a shape does."""
    return ";" if option.takes_pairs else ","


async def refuse_unknown_parameters(request: Request) -> None:
    """FastAPI would ignore a misspelled parameter."""
    if not request.scope["query_string"]:
        return
    paths, path = request.app.openapi()["paths"], request.scope["route"].path
    if path not in paths:  # A page, not a part of the API.
        return
    known = _names(paths[path][request.method.lower()])
    for name in request.query_params:
        if name not in known:
            advice = f"{suggest(name, known)} This route takes {', '.join(known) or 'none'}."
            if name in _names(paths.get(f"{path}/export", {}).get("post", {})):
                advice = f" To get the model written, use {path}/export."
            raise Refusal(422, "unknown-parameter", f"No parameter {quote(name)}.{advice}")


def _names(operation: dict[str, Any]) -> list[str]:
    return [one["name"] for one in operation.get("parameters", []) if one["in"] == "query"]
