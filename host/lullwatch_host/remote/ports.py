"""Finds and opens the port that leads to an agent."""

import socket
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter
from serial.tools import list_ports

from lullwatch_device.services.local_ports import MAX_CLIENTS
from lullwatch_device.system import local_socket
from lullwatch_device.system.device import READ_TIMEOUT_S, Device, SerialDevice
from lullwatch_device.system.linked_pty import is_pty_link
from lullwatch_device.system.state_dir import PORT_NAME, SOCKET_NAME, claimed_folders, is_claimed
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD
from lullwatch_host.cli.options import Baud
from lullwatch_models.errors import InputError, RunError


class SocketDevice:
    """A `Device` that leads to an agent on this machine. It loses no byte."""

    def __init__(self, link: socket.socket) -> None:
        self._link = link
        link.settimeout(READ_TIMEOUT_S)

    def read(self) -> bytes:
        try:
            data = self._link.recv(4096)
        except TimeoutError:
            return b""
        if not data:
            raise ConnectionResetError("the agent hung up")
        return data

    def write(self, data: bytes) -> None:
        self._link.sendall(data)

    def close(self) -> None:
        self._link.close()


@Parameter(name="*")
@dataclass(frozen=True)
class PortOptions:
    port: str | None = None
    """A device or pyserial URL. By default, this machine's agent or its only USB serial port."""
    baud: Baud = DEFAULT_BAUD
    state_dir: Path | None = None
    """Use the agent on this machine that was started with this `--state-dir`."""

    def open(self) -> tuple[str, Device]:
        if self.state_dir:
            if self.port:
                raise InputError("`--port` and `--state-dir` each name an agent.", "Give only one.")
            return self._open_local(self.state_dir)
        if not self.port and (folders := claimed_folders()):
            if len(folders) > 1:
                problem = f"Several agents run here: in {' and '.join(map(str, folders))}."
                raise InputError(problem, "Choose one with `--state-dir`.")
            return self._open_local(folders[0])
        name = self.port or _only_usb_port()
        if Path(name).name == PORT_NAME and is_pty_link(Path(name)):
            if not is_claimed(Path(name).parent):
                raise RunError(f"The agent that offered {name} has stopped.", "Start it again.")
            return self._open_local(Path(name).parent)
        return name, SerialDevice(name, self.baud)

    def _open_local(self, folder: Path) -> tuple[str, Device]:
        if not is_claimed(folder):
            raise RunError(
                f"No agent is running with the state directory {folder}.",
                "Start it, or check the `--state-dir` that it was given.",
            )
        path, link = folder / SOCKET_NAME, folder / PORT_NAME
        try:
            return str(path), SocketDevice(local_socket.connect(path))
        except PermissionError as error:
            raise RunError(
                f"You may not use the agent in {folder}.",
                "Use sudo, or join its group: `sudo usermod -aG lullwatch $USER` for the service.",
            ) from error
        except OSError as error:
            if is_pty_link(link):  # Another file may have had the socket's name.
                return str(link), SerialDevice(str(link), self.baud)
            problem = f"The agent in {folder} offers no port ({error.strerror})."
            raise RunError(problem, "If it has finished starting, its log says why.") from error


def went_away(name: str, device: Device) -> RunError:
    if isinstance(device, SocketDevice):
        return RunError(
            f"The agent on {name} went away, or turned this command away.",
            f"Check that it runs. It serves at most {MAX_CLIENTS} commands at once.",
        )
    return RunError(
        f"The port {name} went away.", "Check the cable and the agent, and run the command again."
    )


def _only_usb_port() -> str:
    # A built-in UART is listed whether or not anything is plugged in, so it is never guessed.
    ports = {one.device: one.description for one in list_ports.comports() if one.vid}
    if len(ports) == 1:
        return next(iter(ports))
    if not ports:
        raise RunError(
            "No agent is running on this machine, and no USB serial port is plugged in.",
            "Start `lullwatch agent`, or name its `--port` or its `--state-dir`.",
        )
    listed = ", ".join(f"{name} ({what})" for name, what in sorted(ports.items()))
    raise InputError(f"There are several ports: {listed}.", "Choose one with `--port`.")
