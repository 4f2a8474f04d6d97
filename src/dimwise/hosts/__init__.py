"""The only code that touches a real MLIR: it parses, verifies and prints. A host is imported once it is chosen.

To add a host, implement `host.Host` and list it in `loading._hosts_for`.
"""

from dimwise.hosts.crashes import explain_crash
from dimwise.hosts.document import Document
from dimwise.hosts.loading import load, split_input
from dimwise.hosts.output import replace_file
from dimwise.hosts.source import FORMATS, TEXT_FORMATS, Source

__all__ = ["FORMATS", "TEXT_FORMATS", "Document", "Source", "explain_crash", "load", "replace_file", "split_input"]
