"""The only code that touches a real MLIR: it parses, verifies and prints. A host is imported once it is chosen."""

from dimwise.hosts.document import Document
from dimwise.hosts.loading import load

__all__ = ["Document", "load"]
