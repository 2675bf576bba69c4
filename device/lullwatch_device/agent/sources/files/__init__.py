"""Opens each kind of file as a source. `table` says which kind a file is."""
