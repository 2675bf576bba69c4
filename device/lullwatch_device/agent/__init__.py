"""Opens a source, and runs it through the core. `assembly` ties that to the services."""
