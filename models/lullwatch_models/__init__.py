"""From occupancy to a forecast: features, bundles and the int8 runtime."""
