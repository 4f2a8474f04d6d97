"""Users' own rules: from texts, functions, files and installed packages."""
