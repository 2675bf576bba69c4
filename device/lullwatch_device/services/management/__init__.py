"""Looking after a running agent: its bundles, its recent past and its health, over SMP."""
