"""Writes a subject as a file that loads with no code of ours."""

import io
import logging
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from neuroevo.errors import UserError, install_command
from neuroevo.policies.module import example_inputs
from neuroevo.storage import FORMAT_VERSION, write_atomically, write_tensors
from neuroevo.subjects import Subject

VERSION_NOTE = {"neuroevo_format_version": str(FORMAT_VERSION)}


def writer_for(path: Path) -> Callable[[Subject, Path], None]:
    writers = {".pt": write_pt, ".pt2": _write_pt2, ".onnx": _write_onnx}
    if path.suffix.lower() not in writers:
        raise UserError(f"Cannot export {path}: its name must end in .pt, .pt2 or .onnx.")
    return writers[path.suffix.lower()]


def write_pt(subject: Subject, path: Path) -> None:
    write_tensors(path, subject.to_record())


def _program(subject: Subject) -> torch.export.ExportedProgram:
    network = subject.module()
    example, batch = example_inputs(network, subject.world), torch.export.Dim("batch")
    shapes: Any = torch.export.ShapesCollection()
    for tensor in example:
        shapes[tensor] = {0: batch}
    try:
        return torch.export.export(network, example, dynamic_shapes=shapes)
    except Exception as error:  # a user's module can fail to trace in many ways
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"torch cannot export this network: {cause} Export it as .pt.") from error


def _write_pt2(subject: Subject, path: Path) -> None:
    buffer = io.BytesIO()
    torch.export.save(_program(subject), buffer, extra_files=dict(VERSION_NOTE))
    write_atomically(path, buffer.getvalue())


def _write_onnx(subject: Subject, path: Path) -> None:
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise UserError(f"ONNX export needs an extra: {install_command('onnx')}")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns about torchvision
    traced = _program(subject)
    count = len(traced.graph_signature.user_inputs)
    inputs, outputs = ["observation", "memory"][:count], ["action", "next_memory"][:count]
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(traced, input_names=inputs, output_names=outputs, verbose=False)
    assert program is not None
    program.model.metadata_props.update(VERSION_NOTE)
    write_atomically(path, program.model_proto.SerializeToString())
