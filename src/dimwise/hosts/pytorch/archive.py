"""Reads a `.pt2` without running code from it, as `torch.export.load` would. Its example inputs are a pickle, and
are left alone."""

from __future__ import annotations

import json
import re
from functools import cache
from typing import Any
from zipfile import ZipFile

import torch
from torch._export.serde import schema
from torch._export.serde.serialize import ExportedProgramDeserializer, _dict_to_dataclass, deserialize_scalar_type
from torch.export import ExportedProgram, ModuleCallEntry, ModuleCallSignature
from torch.utils._pytree import tree_structure

from dimwise.errors import InputError
from dimwise.hosts.pytorch.vetting import Json, check_name, vetted


def read_program(archive: ZipFile) -> ExportedProgram:
    names = archive.namelist()
    models = [found for name in names if (found := re.fullmatch(r"([^/]*)/models/([^/]*)\.json", name))]
    if any(name.endswith("serialized_exported_program.json") for name in names):
        raise InputError("it is in an old format that keeps its weights in a pickle; save it with PyTorch 2.9 or later")
    if len(models) != 1:
        raise InputError(f"it holds {len(models)} exported programs, and must hold one")
    root, model = models[0].groups()
    weights, constants = (_tensors(archive, f"{root}/data/{kind}/", model, kind) for kind in ("weights", "constants"))
    serialized = _dict_to_dataclass(schema.ExportedProgram, vetted(json.loads(archive.read(models[0][0]))))
    program = ExportedProgramDeserializer().deserialize(serialized, weights, constants)
    _take_flat_arguments(program)
    return program


def _tensors(archive: ZipFile, folder: str, model: str, kind: str) -> dict[str, Any]:
    listing = f"{folder}{model}_{kind}_config.json"
    if listing not in archive.namelist():
        raise InputError(f"its {kind} can be read only by running a pickle; save it with PyTorch 2.9 or later")

    @cache
    def storage(path: str) -> bytearray:
        return bytearray(archive.read(folder + path))

    tensors = {}
    for name, entry in json.loads(archive.read(listing))["config"].items():
        if entry["use_pickle"] or entry["tensor_meta"] is None:
            raise InputError(f"{name[:80]!r} is no plain tensor, and can be read only by running a pickle")
        check_name(name)
        tensor = _tensor(storage(entry["path_name"]), entry["tensor_meta"])
        tensors[name] = torch.nn.Parameter(tensor, requires_grad=False) if entry["is_param"] else tensor
    return tensors


def _tensor(data: bytearray, meta: Json) -> torch.Tensor:
    """A model on the meta device is saved without data."""
    sizes, strides = ([entry["as_int"] for entry in meta[key]] for key in ("sizes", "strides"))
    dtype = deserialize_scalar_type(meta["dtype"])
    if not data or meta["device"]["type"] == "meta":
        return torch.empty(sizes, dtype=dtype, device="cpu" if 0 in sizes else "meta")
    return torch.frombuffer(data, dtype=dtype).as_strided(sizes, strides, meta["storage_offset"]["as_int"])


def _take_flat_arguments(program: ExportedProgram) -> None:
    """In the place of the structure of the arguments and results, whose classes would have to be imported."""
    inputs, outputs = program.graph_signature.user_inputs, program.graph_signature.user_outputs
    structures = tree_structure(((0,) * len(inputs), {})), tree_structure((0,) * len(outputs))
    names = [spec.arg.name for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]
    program.module_call_graph[:] = [ModuleCallEntry("", ModuleCallSignature([], [], *structures, names))]
