"""The energy stage: samples in, the energy in each filter and sub-band out."""
