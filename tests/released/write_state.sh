#!/bin/sh
# Wrote files/state with the commands of commit 101ad5e, over that commit's stand-in dongle.
#
#     cd tests/released/files && ../write_state.sh TREE_OF_THE_RELEASE
#
# The folder stands for what users already have, so never write it again with a later version.
set -eu
PATH=$1/.venv/bin:$PATH
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
make -s -C "$1/sim/librtlsdr" OUT="$work"
python -c "import numpy as np, sys
noise = np.random.default_rng(0).standard_normal(2 * 1_000_003)
(128 + 2.5 * noise).astype(np.uint8).tofile(sys.argv[1])" "$work/quiet.cu8"

# The quiet floor and the crystal.
LD_LIBRARY_PATH=$work STANDIN_IQ=$work/quiet.cu8 STANDIN_CLOCK_PPM=40 \
    lullwatch doctor rtlsdr: --plan dongle.toml --state-dir state || true

# The sender that reports every 2.35 s.
lullwatch agent sim:scenario.toml --duration 120 --lead-slots 20 --state-dir state >/dev/null

# Two flashed bundles.
lullwatch agent sim:scenario.toml --realtime --lead-slots 20 --state-dir state >/dev/null &
while [ ! -e state/socket ]; do sleep 0.1; done
lullwatch flash default.lull --state-dir state
lullwatch flash site.lull --state-dir state
kill $!
wait
