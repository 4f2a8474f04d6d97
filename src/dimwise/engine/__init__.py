"""The worklist, scopes, calls and loops. Names no dialect."""
