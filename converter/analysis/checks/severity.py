"""Which faults are only warnings."""

from collections.abc import Iterable

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, Place

_WARNINGS = {
    "no-kernel",
    "output-shapes-surplus",
    "stale-output-shapes",
    "surplus-outputs",
    "unknown-attr",
    "unknown-op",
    "unportable-device",
}
# These stop the whole model from loading, even from a function that nothing calls.
_UNCONFINED = {"invalid-arg-type", "unparsable-nesting"}


def report(faults: Iterable[Fault], place: Place, findings: Findings) -> None:
    for fault in faults:
        add = findings.warning if fault.code in _WARNINGS else findings.error
        at = place._replace(unreachable=False) if fault.code in _UNCONFINED else place
        add(fault.code, at.at(*fault.path), fault.message, fault.near)
