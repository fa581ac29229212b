"""The variables of a model."""

from collections.abc import Iterator, Mapping
from typing import Any

from graphdef_ir.converter.api.tensors import with_values
from graphdef_ir.converter.api.weights import assign
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.protos.arguments import require_string
from graphdef_ir.converter.views.variables import held_variables, keys_of, names_in, variable_arrays


class Variables(Mapping[str, Array]):
    """Read-only arrays by key. A name finds one too, and `variables[name] = value` assigns it."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __repr__(self) -> str:
        return f"<Variables: {len(self)}>"

    def __iter__(self) -> Iterator[str]:
        return iter(self._known())

    def __len__(self) -> int:
        return len(self._known())

    def __contains__(self, name: object) -> bool:
        known = self._known()
        try:
            return isinstance(name, str) and bool(keys_of(known, [name]))
        except InvalidError:
            return False

    def __getitem__(self, name: str) -> Array:
        require_string("name", name)
        [(_, dtype, array)] = variable_arrays(self._model, [name], self._model.limits)
        return with_values(dtype, array)

    def __setitem__(self, name: str, value: Any) -> None:
        assign(self._model, {name: value})

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def _known(self) -> dict[str, str | None]:
        return names_in(held_variables(self._model))
