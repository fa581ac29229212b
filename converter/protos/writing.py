"""Turns a serialized model into protobuf's text format or its JSON."""

import sys

from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import Fault, GraphDefError
from graphdef_ir.converter.findings import Findings, Place, quote
from graphdef_ir.converter.protos.binary import damaged
from graphdef_ir.converter.protos.messages import MESSAGE_NAMES, message_class, serialize
from graphdef_ir.converter.protos.textual import read_textual, write_textual
from graphdef_ir.schemas.options import Encoding, Kind, Limits

_ANY_SIZE = Limits(max_nodes=sys.maxsize)


def encode_model(serialized: bytes, kind: Kind, encoding: Encoding, findings: Findings) -> bytes:
    cls = message_class(MESSAGE_NAMES[kind])
    try:
        message = cls.FromString(serialized)
        written = write_textual(message, encoding)
    except DecodeError as error:
        raise damaged(error, kind, None) from None
    except (TypeError, ValueError) as error:
        cause = f"Protobuf's {encoding} encoding cannot hold this model: {quote(error)}."
        findings.fatal(Place(), Fault("lossy-encoding", f"{cause} Use encoding=binary."))
        return b""
    # Reading it back finds every kind of loss, including those that nobody has listed.
    try:
        read_back = read_textual(written, kind, encoding, _ANY_SIZE)[2] if serialized else b""
        exact = serialize(cls.FromString(read_back)) == serialize(message)
    except (GraphDefError, DecodeError):
        exact = False
    if not exact:
        findings.warning(
            "lossy-encoding",
            Place(),
            f"Protobuf's {encoding} encoding does not hold this model exactly, as happens with "
            "unknown fields and the bits of a NaN. Use encoding=binary.",
        )
    return written
