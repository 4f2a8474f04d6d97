"""The language server. `server` speaks the protocol, and `answers` does the work in the process of a `worker`."""
