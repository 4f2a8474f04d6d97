"""The host on xDSL, for the stencil dialect and users' own. Only `choice` can be imported without xDSL."""
