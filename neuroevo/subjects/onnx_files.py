"""Makes torch's ONNX models fit to share, and to load in old runtimes."""

import re
from collections.abc import Iterator
from typing import Any

import onnx

NEWEST_OPSET = 18  # the oldest that torch's exporter writes
OLDEST_OPSET = 13


def make_portable(model: onnx.ModelProto, notes: dict[str, str]) -> onnx.ModelProto:
    """With only these notes, an axis named `batch`, and the oldest versions that hold its ops."""
    parts = list(_messages(model))
    traced_batch = model.graph.input[0].type.tensor_type.shape.dim[0].dim_param
    for part in parts:
        for field in {"metadata_props", "doc_string"} & set(part.DESCRIPTOR.fields_by_name):
            part.ClearField(field)  # torch's hold the author's paths and lines of source
        if traced_batch and isinstance(part, onnx.TensorShapeProto.Dimension) and part.dim_param:
            part.dim_param = re.sub(rf"\b{traced_batch}\b", "batch", part.dim_param)
    onnx.helper.set_model_props(model, notes)

    nodes = [part for part in parts if isinstance(part, onnx.NodeProto)]
    if not any(node.domain for node in nodes):
        # An op means the same in every opset since it last changed, so nothing needs converting.
        written = next(opset.version for opset in model.opset_import if not opset.domain)
        changed = [onnx.defs.get_schema(node.op_type, written).since_version for node in nodes]
        del model.opset_import[:]
        model.opset_import.add(domain="", version=max([OLDEST_OPSET, *changed]))
    model.ir_version = onnx.helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
    return model


def _messages(message: Any) -> Iterator[Any]:
    """A protobuf message and all that are inside it."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(inner)
