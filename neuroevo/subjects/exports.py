"""Writes a subject as a file that loads with no code of ours."""

import io
import json
import logging
import warnings
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from typing import Any

import torch

from neuroevo.config import trust
from neuroevo.errors import UserError, install_command
from neuroevo.policies.module import example_inputs
from neuroevo.storage import FORMAT_VERSION, write_atomically, write_tensors
from neuroevo.store.folder import RunFolder
from neuroevo.store.nesting import role_prefix
from neuroevo.subjects import Subject
from neuroevo.subjects.outline import Outline
from neuroevo.subjects.python_export import write_python
from neuroevo.subjects.reading import digest_of, from_record
from neuroevo.subjects.subject import spaces_of

VERSION_NOTE = {"neuroevo_format_version": str(FORMAT_VERSION)}


def writer_for(path: Path) -> Callable[[Subject, Path], None]:
    writers = {
        ".pt": _write_shared_pt,
        ".pt2": _write_pt2,
        ".onnx": _write_onnx,
        ".py": write_python,
    }
    if path.suffix.lower() not in writers:
        raise UserError(f"Cannot export {path}: its name must end in .pt, .pt2, .onnx or .py.")
    return writers[path.suffix.lower()]


def write_pt(subject: Subject, path: Path) -> None:
    """As a run's champion."""
    _write_record(subject, subject.to_record(), path, RunFolder(path.parent).outermost().path)


def _write_record(subject: Subject, record: dict[str, Any], path: Path, run: Path | None) -> None:
    classes: dict[str, tuple[str, type]] = {"env": (subject.names["env"], type(subject.world))}
    for one in (subject, *subject.others) if subject.role else (subject,):
        classes[f"{role_prefix(one.role)}policy"] = one.names["policy"], type(one.policy)
    own = any(trust.is_own(part, name) for part, (name, _) in classes.items())
    if own and not isinstance(subject.world, Outline):
        trust.remember(path, digest_of(from_record(subject.label, path, record)), classes, run)
    write_tensors(path, record)


def _write_shared_pt(subject: Subject, path: Path) -> None:
    _write_record(subject, _without_folders(subject).to_record(), path, None)


def _without_folders(subject: Subject) -> Subject:
    """A user's class is known by its name, so the folder of its file can stay private."""
    names = {}
    for part, name in subject.names.items():
        file, colon, kind = name.rpartition(":")
        names[part] = PureWindowsPath(file).name + colon + kind  # which splits at either slash
    return replace(subject, names=names, others=tuple(map(_without_folders, subject.others)))


def _notes(subject: Subject) -> dict[str, str]:
    spaces = spaces_of(subject.world)
    kept = [key for key in spaces if key != "output_mapping"]  # which the file has applied
    return VERSION_NOTE | {key: json.dumps(spaces[key]) for key in kept}


def _program(subject: Subject) -> torch.export.ExportedProgram:
    network = subject.actor()
    example, batch = example_inputs(network, subject.policy.world), torch.export.Dim("batch")
    shapes: Any = torch.export.ShapesCollection()
    for tensor in example:
        shapes[tensor] = {0: batch}
    try:
        program = torch.export.export(network, example, dynamic_shapes=shapes)
    except Exception as error:  # a user's module can fail to trace in many ways
        cause = _first_line(error)
        raise UserError(f"torch cannot export this network: {cause} Export it as .pt.") from error
    for graph in program.graph_module.modules():
        for node in graph.graph.nodes if isinstance(graph, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)  # the author's paths and lines of source
    return program


def _write_pt2(subject: Subject, path: Path) -> None:
    buffer = io.BytesIO()
    torch.export.save(_program(subject), buffer, extra_files=_notes(subject))
    write_atomically(path, buffer.getvalue())


def _write_onnx(subject: Subject, path: Path) -> None:
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise UserError(f"ONNX export needs an extra: {install_command('onnx')}")
    from neuroevo.subjects.onnx_files import NEWEST_OPSET, make_portable

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns about torchvision
    traced = _program(subject)
    count = len(traced.graph_signature.user_inputs)
    inputs, outputs = ["observation", "memory"][:count], ["action", "next_memory"][:count]
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            program = torch.onnx.export(
                traced,
                input_names=inputs,
                output_names=outputs,
                opset_version=NEWEST_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = _first_line(error.__cause__ or error)
        raise UserError(f"ONNX cannot hold this network: {cause} Export it as .pt2.") from error
    assert program is not None
    model = make_portable(program.model_proto, _notes(subject))
    write_atomically(path, model.SerializeToString())


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
