"""A solver: the nets that it holds or names, each in the state that it asks for."""

from __future__ import annotations

from netloupe import limits
from netloupe.catalog import Catalog
from netloupe.errors import ModelError
from netloupe.formats import Context
from netloupe.formats.caffe.detect import file_kind
from netloupe.formats.caffe.graphs import Plan, plan
from netloupe.formats.caffe.net import Net, build_net
from netloupe.formats.caffe.records import Fields, Remark, as_list
from netloupe.formats.caffe.text import decode_text_file
from netloupe.formats.caffe.text_net import read_text_net
from netloupe.model import Finding

_INLINE_NETS = ("net_param", "train_net_param", "test_net_param")
_MAX_TEST_NETS = 16


class Solver:
    def __init__(self, context: Context, catalog: Catalog) -> None:
        self._context = context
        self._catalog = catalog
        self._fields, remarks, _ = decode_text_file(context.source, "Solver")
        self._remarks: list[Remark] = remarks
        self._named: dict[str, Net | None] = {}
        self.findings: list[Finding] = []

    @property
    def settings(self) -> Fields:
        return {name: value for name, value in self._fields.items() if name not in _INLINE_NETS}

    def plans(self) -> list[Plan]:
        """The solver's graphs. Caffe assigns the test states to the test nets first, and the rest to the
        general net.
        """
        general = self._nets("net_param", "net")[:1]
        states = as_list(self._fields.get("test_state"))
        tests = self._nets("test_net_param", "test_net")
        tests += general * min(max(len(states) - len(tests), not tests), _MAX_TEST_NETS)
        plans = [
            plan(f"TEST {index + 1}" if index else "TEST", net, self._context, dict(enumerate(states)).get(index))
            for index, net in enumerate(tests[:_MAX_TEST_NETS])
        ]
        for net in (self._nets("train_net_param", "train_net") or general)[:1]:
            plans.append(plan("TRAIN", net, self._context, self._fields.get("train_state")))
        if not plans:
            raise ModelError(self.findings[0].message if self.findings else f"{self._context.name}: names no net")
        limits.LAYERS.check(sum(len(each.layers) for each in plans), self._context.name)
        plans[0].net.remarks += self._remarks
        return plans

    def _nets(self, inline_field: str, path_field: str) -> list[Net]:
        inline = as_list(self._fields.get(inline_field))[:_MAX_TEST_NETS]
        named = map(self._open, as_list(self._fields.get(path_field))[:_MAX_TEST_NETS])
        return [*(build_net(fields, [], self._context.name, self._catalog) for fields in inline), *filter(None, named)]

    def _open(self, path: str) -> Net | None:
        """Open a net that the solver names. The path is relative to where Caffe ran, so each of its tails is tried."""
        if path not in self._named:
            parts = path.replace("\\", "/").split("/")[-_MAX_TEST_NETS:]
            source = self._context.companion(*("/".join(parts[start:]) for start in range(len(parts))))
            if source and file_kind(Context(source)) == "text net":
                self._named[path] = read_text_net(source, self._catalog)
            else:
                self._named[path] = None
                cause = (
                    "is no Caffe net" if source else "is not in or below its folder. Put it there, or open it directly"
                )
                message = f"{self._context.name}: is a solver whose net, {path[:200]}, {cause}."
                self.findings.append(Finding("warning", "companion-ignored", message))
        return self._named[path]
