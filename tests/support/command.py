"""Drives the installed `lullwatch` command, and plays the far end of its serial port."""

import json
import os
import pty
import select
import subprocess
import sys
import time
import tty
from functools import reduce
from pathlib import Path

LULLWATCH = Path(sys.executable).with_name("lullwatch")


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([LULLWATCH, *map(str, arguments)], **options)


def run(*arguments, timeout=240, **options):
    command = [LULLWATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def succeed(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def report(*arguments):
    return json.loads(succeed(*arguments, "--json"))


def advice_in(output):
    return [line for line in map(json.loads, output.splitlines()) if line["type"] == "advice"]


def assert_refused(done, status, *words):
    """One message: the problem on one line, and the fix on the next."""
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert done.stderr.startswith("lullwatch: "), done.stderr
    assert len(done.stderr.splitlines()) == 2, done.stderr
    for word in words:
        assert word in done.stderr


def sentence(body):
    return f"${body}*{reduce(lambda a, b: a ^ b, body.encode()):02X}\r\n".encode()


class Radio:
    """Holds one end of a pty. It checks lines with none of lullwatch's code."""

    def __init__(self):
        self.fd, self._far_fd = pty.openpty()
        tty.setraw(self._far_fd)
        self.port = os.ttyname(self._far_fd)
        self.forgiving = False
        self._rest = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.fd)
        os.close(self._far_fd)

    def say(self, body):
        os.write(self.fd, sentence(body))

    def lines(self, patience_s=20):
        """The fields of each line, until none has come for `patience_s`."""
        while True:
            while b"\n" not in self._rest:
                if not select.select([self.fd], [], [], patience_s)[0]:
                    return
                self._rest += os.read(self.fd, 4096)
            line, self._rest = self._rest.split(b"\n", 1)
            body = line[1:-4].decode()
            if self.forgiving and line + b"\n" != sentence(body):
                continue
            assert line + b"\n" == sentence(body)
            assert len(line) < 82
            yield body.split(",")[1:]

    def listen(self, seconds):
        """Lines from the next one on, for this long."""
        heard, end_s = [], None
        for fields in self.lines():
            end_s = end_s or time.monotonic() + seconds
            heard.append(fields)
            if time.monotonic() > end_s:
                break
        return heard
