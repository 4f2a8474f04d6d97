"""A host on xDSL."""

from __future__ import annotations

import io
from functools import partial
from typing import BinaryIO

from xdsl import ir
from xdsl.context import Context
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect, ReturnLike

from dimwise.errors import Error, InputError
from dimwise.hosts.host import OwnRule
from dimwise.hosts.source import TEXT_FORMATS, Source
from dimwise.hosts.xdsl import writer
from dimwise.hosts.xdsl.parsing import Parsed, fault_in, parse
from dimwise.hosts.xdsl.patterns import has_only_patterns, probe, run_patterns
from dimwise.hosts.xdsl.reader import Reading
from dimwise.hosts.xdsl.trait import CarriesRule
from dimwise.hosts.xdsl.vocabulary import Vocabulary
from dimwise.ir.graph import Module


class XdslHost:
    """See `host.Host`. It can also hold a module of the caller's, and change that in place."""

    _reading: Reading
    has_weights = False

    def __init__(self, context: Context | None = None) -> None:
        self._vocabulary = Vocabulary(context)
        self._parsed: dict[bytes, Parsed] = {}
        self._locations = False

    def expect_many_writes(self) -> None:
        pass

    def read(self, source: Source) -> Module:
        data = source.data()
        parsed = self._parsed[data] = parse(self._vocabulary.context, data, source.name)
        if (fault := fault_in(parsed.module)) is not None:
            place = parsed.positions.get(fault[0], "").removeprefix('"-"')
            raise InputError(f"{source.name}{place}: {fault[0].name} is not valid: {fault[1]}")
        self._locations = source.has_locations()
        return self.hold(parsed.module)

    def read_copy(self, module: ir.Operation, name: str) -> Module:
        """In place of `read`, for a module that its owner may go on to change."""
        if module.name != "builtin.module":
            raise InputError(f"cannot load a {module.name}; give the xDSL module that holds it")
        if (fault := fault_in(module)) is not None:
            raise InputError(f"{name}: {fault[0].name} is not valid: {fault[1]}")
        self.hold(module)
        return self.hold(writer.build(self._reading, self._reading.module))

    def hold(self, module: ir.Operation) -> Module:
        """In place of `read`, for `update`."""
        self._reading = Reading(module, self._vocabulary)
        return self._reading.module

    @property
    def own_rules(self) -> dict[str, OwnRule]:
        found = {}
        for name, op_class in self._vocabulary.classes.items():
            traits = op_class.get_traits_of_type(CarriesRule)
            if len(traits) > 1:
                raise InputError(f"{name} has several InferShapes traits; give one trait all the rules")
            pure = op_class.get_trait(NoMemoryEffect) is not None
            if traits:
                found[name] = OwnRule(traits[0].rule, None, pure)
            elif has_only_patterns(op_class):
                found[name] = OwnRule(None, partial(probe, self._vocabulary), pure)
            elif op_class.get_trait(ReturnLike) is not None:
                found[name] = OwnRule(None, None, pure, returns=True)
        return found

    def update(self, module: Module) -> bool:
        """Makes the held module the rewritten one. Returns whether ops' own patterns then found further types."""
        root = self._reading.origins[self._reading.module.root.location].source
        if module is not self._reading.module:
            writer.update(self._reading, module)
        return run_patterns(root, self._vocabulary)

    def write(self, module: Module, stream: BinaryIO, format: str) -> None:
        if format not in TEXT_FORMATS:
            raise InputError(f"this program needs xDSL, which writes only text and not the {format} format")
        built = writer.build(self._reading, module)
        if module is not self._reading.module:
            run_patterns(built, self._vocabulary)
        if (fault := fault_in(built)) is not None:
            raise Error(f"the rewritten program is not valid: {fault[0].name}: {fault[1]}")
        stream.write(self._print(built, self._locations, generic=format == "generic"))

    def outline(self, module: Module) -> bytes:
        return self._print(writer.build(self._reading, module), locations=False)

    def locate(self, text: bytes) -> Module:
        parsed = self._parsed.get(text)
        if parsed is None:
            context = self._vocabulary.context.clone()
            present = {*context.registered_dialect_names, *(op.name for op in context.loaded_ops)}
            for name, op_class in self._vocabulary.classes.items():
                # A module that was given as objects may have ops of a dialect that no package registers.
                if op_class.name == name and present.isdisjoint((name, op_class.dialect_name())):
                    context.load_op(op_class)
            parsed = parse(context, text, "<text>")
        return Reading(parsed.module, Vocabulary(), parsed.positions).module

    def _print(self, module: ir.Operation, locations: bool, generic: bool = False) -> bytes:
        stream = io.StringIO()
        printer = Printer(stream, print_generic_format=generic, print_debuginfo=locations)
        printer.print_op(module)
        printer.print_metadata(self._vocabulary.context.loaded_dialects)
        return f"{stream.getvalue()}\n".encode()
