from __future__ import annotations

from typing import Any, BinaryIO

from dimwise.errors import Error
from dimwise.ir.graph import Module, Operation
from dimwise.ir.writer import write_module


class Document:
    def __init__(self, module: Module, name: str, context: Any, located: bool) -> None:
        self.module, self.name, self._context, self._located = module, name, context, located
        self.format = "text"

    def derive(self, module: Module) -> Document:
        return Document(module, self.name, self._context, self._located)

    def text(self) -> str:
        from iree.compiler import ir

        try:
            parsed = ir.Module.parse(write_module(self.module, self._located), self._context)
        except ir.MLIRError as error:
            raise Error(str(error)[:600]) from None
        return str(parsed.operation.get_asm(enable_debug_info=self._located, assume_verified=True))

    def write(self, stream: BinaryIO, format: str = "text") -> None:
        stream.write(self.text().encode())

    def where(self, op: Operation) -> str | None:
        return None

    def line(self, op: Operation) -> tuple[int, str] | None:
        return None

    def value_name(self, function_op: Operation, value: str) -> str:
        return value

    def listing(self) -> list[tuple[str, Operation | None]]:
        return [(line, None) for line in self.text().splitlines()]
