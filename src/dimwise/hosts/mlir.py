"""A host on MLIR's Python bindings, from either iree-base-compiler or jaxlib."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from dimwise.errors import Error, InputError
from dimwise.hosts import bindings, portable
from dimwise.hosts.bindings import Bindings
from dimwise.hosts.helper import Unhelpful, helpers
from dimwise.hosts.messages import NOT_UTF8, explain_failure, first_diagnostic, shorten
from dimwise.hosts.older_tosa import has_older_tosa, to_generic_tosa
from dimwise.hosts.printed_weights import PrintedWeights
from dimwise.hosts.scratch import for_reader, print_to_bytes, private_copy
from dimwise.hosts.source import TEXT_FORMATS, Source
from dimwise.hosts.spelling import (
    has_old_spelling,
    has_torch_scatter,
    to_host_scatter,
    to_new_spelling,
    to_old_spelling,
)
from dimwise.hosts.splicing import write_spliced
from dimwise.hosts.stack import SHALLOW, on_large_stack
from dimwise.hosts.stamps import Unusual, stamped
from dimwise.hosts.weights import WITHOUT_RESOURCES, WITHOUT_WEIGHTS, Weights, has_stray_weights
from dimwise.ir.attributes import quote
from dimwise.ir.graph import Module
from dimwise.ir.reader import read_module
from dimwise.ir.writer import write_module
from dimwise.runtime import collector_paused

_KNOWN_LOCATION = re.compile(r"= loc\((?!unknown)")
_NAMED_RESOURCE = re.compile(r"dense_resource<(?!__elided__>)")
_WRITES_PER_CONTEXT = 64  # A new context costs about 5 ms.


class MlirHost:
    """See `host.Host`."""

    def __init__(self, import_bindings: Callable[[], Bindings]) -> None:
        self._import_bindings = import_bindings
        self._bindings = self._scratch = import_bindings()
        self._writes = 0
        self._is_jaxlib = import_bindings is bindings.jaxlib
        self._weights = Weights(self._bindings)
        self._printed_weights = PrintedWeights(self._weights)
        self._loses_resources = False
        self.may_be_deep = True
        # What is written follows the input in each of these.
        self._locations = True
        self._aliases = True
        self._old_spelling = False
        self._portable_version: str | None = None

    @property
    def has_weights(self) -> bool:
        return bool(self._weights)

    def expect_many_writes(self) -> None:
        self._printed_weights.keeps = True

    def read(self, source: Source) -> Module:
        self.may_be_deep = source.may_be_deep
        if source.format == "text":
            self._locations = source.has_locations()
            self._aliases = any(map(source.has_line_starting, (b"#", b"!")))
            self._old_spelling = has_old_spelling(source.text)
        if isinstance(source.content, Path) and (helper := helpers.pop(source.content, None)):
            with closing(helper), suppress(Unhelpful, InputError):
                if self._is_plain(source):
                    return self._read_generic(helper.pieces(), source)
        return self._read(source)

    def _is_plain(self, source: Source) -> bool:
        """Whether it is text that IREE's host takes as it stands, and shows no sign of weights."""
        if source.format != "text" or self._is_jaxlib or self.may_be_deep or self._is_foreign(source.text):
            return False
        return b'"0x' not in source.text and b"dense_resource" not in source.text

    def _is_foreign(self, text: bytes) -> bool:
        return self._old_spelling or has_torch_scatter(text) or has_older_tosa(text)

    @on_large_stack
    def _read(self, source: Source) -> Module:
        parsed = self._parse_source(source)
        for omit in (WITHOUT_WEIGHTS, WITHOUT_RESOURCES):
            generic = _generic(parsed, for_reader(self._locations) | omit)
            module = self._read_generic([generic], source)
            if not has_stray_weights(generic, module):
                break
        else:
            self._loses_resources = bool(_NAMED_RESOURCE.search(generic))
        if source.format != "text":
            self._locations = bool(_KNOWN_LOCATION.search(module.locations))
            self.may_be_deep = "\n" + "  " * SHALLOW in generic
        self._weights.set_aside(parsed, module)
        return module

    def _read_generic(self, pieces: Iterable[str], source: Source) -> Module:
        if self._locations and source.format == "text":
            # Ops without a location of their own get their place in the input, under this name if it is in memory.
            pieces = (piece.replace('loc("-":', f"loc({quote(source.name)}:") for piece in pieces)
        return read_module(pieces, cache(self._is_registered))

    @on_large_stack
    def write(self, module: Module, stream: BinaryIO, format: str) -> None:
        if self._loses_resources:
            raise InputError(
                "cannot write the program: a `dense_resource` in a type, a location or an op's unnamed properties "
                "would lose its data; write it as `dense`"
            )
        if format in TEXT_FORMATS:
            self._write_text(module, stream, generic=format == "generic")
            return
        inline = format == "portable" or self._weights.goes_inline(module)

        def whole(splats: Mapping[str, bytes]) -> Any:
            parsed = self._parse_graph(module, locations=True, takes_weights=bool(self._weights))
            self._weights.put_back(parsed, module, inline, splats)
            return parsed

        def serialized(splats: Mapping[str, bytes]) -> bytes:
            return self._portable(whole(splats), module) if format == "portable" else _bytecode(whole(splats))

        if inline:
            write_spliced(stream, self._weights.spliceable(module), serialized)
        else:
            whole({}).operation.write_bytecode(stream)

    def _write_text(self, module: Module, stream: BinaryIO, generic: bool) -> None:
        text, inline = b"", False

        def printed(part: Module) -> bytes:
            """With stand-ins for the weights."""
            nonlocal inline
            parsed = self._parse_graph(part, self._locations, takes_weights=self._weights.some_are_unnamed)
            inline = self._weights.goes_inline(part)
            self._weights.put_back(parsed, part, inline)
            if generic:
                return print_to_bytes(parsed.operation, print_generic_op_form=True, enable_debug_info=self._locations)
            return self._custom(parsed, self._locations)

        if not (generic or self.may_be_deep):
            # If the program is at fault, the host will say so of the whole.
            with collector_paused(), suppress(Unusual, Error):
                text = stamped(module, self._locations, printed)
        text = text or printed(module)
        text = to_old_spelling(text) if self._old_spelling else text
        if self._weights:
            self._printed_weights.write(text, stream, inline)
        else:
            stream.write(text)

    @on_large_stack
    def outline(self, module: Module) -> bytes:
        text = self._custom(self._parse_graph(module, locations=False), locations=False)
        return to_old_spelling(text) if self._old_spelling else text

    @on_large_stack
    def locate(self, text: bytes) -> Module:
        ir, context = self._bindings
        try:
            parsed = ir.Module.parse(self._respelt(text), context)
        except (ir.MLIRError, UnicodeError) as error:
            raise InputError(shorten(first_diagnostic(error)[1])) from None
        return read_module(_generic(parsed, for_reader(True) | WITHOUT_WEIGHTS | {"use_local_scope": True}))

    def _is_registered(self, dialect: str) -> bool:
        try:
            self._bindings.context.get_dialect_descriptor(dialect)
        except ValueError:
            return False
        return True

    def _respelt(self, text: bytes) -> bytes:
        return to_generic_tosa(to_host_scatter(to_new_spelling(text) if self._old_spelling else text))

    def _parse_source(self, source: Source) -> Any:
        ir, context = self._bindings
        if source.format == "portable" or (self._is_jaxlib and b"vhlo.func_v1" in source.text):
            parsed, self._portable_version = portable.deserialize(self._bindings, source)
            return parsed
        content = self._respelt(source.data()) if self._is_foreign(source.text) else source.content
        try:
            if source.format == "bytecode":
                with private_copy(content) as path:
                    return ir.Module.parseFile(path, context)
            if isinstance(content, bytes):
                return ir.Module.parse(content, context)
            return ir.Module.parseFile(str(content), context)
        except ir.MLIRError as error:
            raise explain_failure(source, *first_diagnostic(error)) from None
        except (OSError, RuntimeError, UnicodeError) as error:
            if not isinstance(error, UnicodeError) and "conversion error" not in str(error):
                raise InputError(f"cannot read {source.name}: {shorten(str(error))}") from None
            if source.format == "text":
                raise InputError(f"{source.name} is not valid MLIR, nor valid UTF-8 where it goes wrong") from None
            raise explain_failure(source, "", NOT_UTF8) from None

    def _parse_graph(self, module: Module, locations: bool, takes_weights: bool = False) -> Any:
        """A context never frees a type. So only a module that `takes_weights` goes into the one that holds them."""
        self._writes += 1
        if self._writes % _WRITES_PER_CONTEXT == 0:
            self._scratch = self._import_bindings()
        ir, context = self._bindings if takes_weights else self._scratch
        try:
            text = write_module(module, locations, brief=True)
            return ir.Module.parse(text.encode(errors="surrogateescape"), context)
        except ir.MLIRError as error:
            raise Error(f"the rewritten program is not valid MLIR: {shorten(first_diagnostic(error)[1])}") from None

    def _custom(self, parsed: Any, locations: bool) -> bytes:
        # A local scope saves the pass that looks for aliases, but prints no resources and no final line break.
        local = not (locations or self._aliases or self._weights)
        return print_to_bytes(parsed.operation, enable_debug_info=locations, use_local_scope=local) + b"\n" * local

    def _portable(self, parsed: Any, module: Module) -> bytes:
        if self._is_jaxlib:
            return portable.serialize(
                self._bindings._replace(context=parsed.context), parsed, module, self._portable_version
            )
        # One build of MLIR cannot count on reading another's bytecode.
        jaxlib = bindings.jaxlib()
        text = print_to_bytes(parsed.operation, print_generic_op_form=True, enable_debug_info=True)
        try:
            parsed = jaxlib.ir.Module.parse(text, jaxlib.context)
        except jaxlib.ir.MLIRError as error:
            raise InputError(f"cannot write a portable artifact: {shorten(first_diagnostic(error)[1])}") from None
        return portable.serialize(jaxlib, parsed, module, None)


def _generic(parsed: Any, options: Mapping[str, int]) -> str:
    return print_to_bytes(parsed.operation, **options).decode(errors="surrogateescape")


def _bytecode(parsed: Any) -> bytes:
    stream = io.BytesIO()
    parsed.operation.write_bytecode(stream)
    return stream.getvalue()
