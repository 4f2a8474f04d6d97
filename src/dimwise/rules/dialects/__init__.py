"""One module or package for each dialect, named after it. The registry imports it on first use."""
