"""The C follower against ns-3's own CSMA-CA, beside what `link` predicts: `make judge`."""
