"""Makes the manual's table of all edits from the schemas."""

import re
from collections import defaultdict
from typing import get_args

from msgspec.structs import fields

from graphdef_ir.converter.pipelines.requested_edits import edits_of_options
from graphdef_ir.schemas.edit_options import EditOptions
from graphdef_ir.schemas.edits import Edit
from graphdef_ir.schemas.options import declared

_GOES_WITH = {"inputs": {"extract": ["a"]}, "lift": {"extract": ["a"]}, "skip": {"simplify": True}}


def with_edit_table(page):
    """Return the page with new rows in its first table."""
    rows = "".join(_rows())
    return re.sub(r"(?m)(^\|---.*\n)(\|.*\n)*", lambda table: table[1] + rows, page, count=1)


def _rows():
    flags = _flags_by_edit()
    for edit in sorted(get_args(Edit), key=lambda edit: edit.__struct_config__.tag):
        tag, keys = edit.__struct_config__.tag, [field.encode_name for field in fields(edit)]
        cells = [_code([tag]), _code(flags[tag]), _code(keys), edit.__doc__.splitlines()[0]]
        yield f"| {' | '.join(cells)} |\n"


def _flags_by_edit():
    """Give each option a value, and see which edit the command makes of it."""
    flags = defaultdict(dict)
    for option in declared(EditOptions):
        given = {option.name: option.default is False or ["a=1"], **_GOES_WITH.get(option.name, {})}
        for kind in (None, "saved_model"):
            for edit in edits_of_options(EditOptions(**given | {"kind": kind})):
                flags[edit["edit"]][f"--{option.name.replace('_', '-')}"] = None
    return flags


def _code(names):
    return ", ".join(f"`{name}`" for name in names)
