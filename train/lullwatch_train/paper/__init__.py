"""The papers' own nets: how they are fitted and bundled, and the experiments that use them."""
