"""A Reticulum instance whose only interface is KISS, on the given port. It is run as a script.

`FOLDER PORT` receives, and proves each packet, until its input ends. `FOLDER PORT COUNT GAP_S`
sends. Each prints a line for every packet that it has received, or has had proved.
"""

import random
import sys
import threading
import time
from pathlib import Path

import RNS

CONFIG = """
[reticulum]
enable_transport = No
share_instance = No
discover_interfaces = No
[logging]
loglevel = 0
[interfaces]
[[modem]]
type = KISSInterface
enabled = Yes
port = {port}
speed = 115200
preamble = 0
txtail = 0
"""
NAME = "lullwatch", "test"
KEY = bytes(range(64))
"""Both know the receiver's identity, so no announcement has to get through first."""
LAST_PROOF_S = 1.5


def receive(identity):
    inbox = RNS.Destination(identity, RNS.Destination.IN, RNS.Destination.SINGLE, *NAME)
    inbox.set_proof_strategy(RNS.Destination.PROVE_ALL)
    inbox.set_packet_callback(lambda data, packet: print(data.decode(), flush=True))
    print("ready", flush=True)
    sys.stdin.read()


def send(identity, count, gap_s):
    peer = RNS.Destination(identity, RNS.Destination.OUT, RNS.Destination.SINGLE, *NAME)
    proofs, rng = threading.Semaphore(0), random.Random(0)
    print("ready", flush=True)
    sys.stdin.readline()

    def proved(number):
        print(number, flush=True)
        proofs.release()

    for number in range(count):
        receipt = RNS.Packet(peer, b"%d" % number).send()
        receipt.set_delivery_callback(lambda _, number=number: proved(number))
        time.sleep(rng.expovariate(1 / gap_s))
    end_s = time.monotonic() + LAST_PROOF_S
    for _ in range(count):
        proofs.acquire(timeout=max(end_s - time.monotonic(), 0))


if __name__ == "__main__":
    folder, port, *traffic = sys.argv[1:]
    Path(folder).mkdir()
    Path(folder, "config").write_text(CONFIG.format(port=port))
    RNS.Reticulum(folder)
    identity = RNS.Identity.from_bytes(KEY)
    if traffic:
        send(identity, int(traffic[0]), float(traffic[1]))
    else:
        receive(identity)
