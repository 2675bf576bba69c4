"""A mosquitto of our own, on a free port of loopback."""

import getpass
import socket
import subprocess
import time


def eventually(condition, what, patience_s=40):
    give_up_s = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < give_up_s, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


class Mosquitto:
    def __init__(self, program, folder, *settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.address = ["-h", "127.0.0.1", "-p", str(self.port)]
        config = folder / "mosquitto.conf"
        # Started by root, it would become a user who can't read the test's files.
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1"]
        config.write_text("\n".join([*lines, *(settings or ["allow_anonymous true"]), ""]))
        self._command = [program, "-c", config]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        eventually(self._listens, "mosquitto to listen")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        assert self.process.poll() is None, "mosquitto has stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
