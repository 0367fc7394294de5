"""Output of spotted events and frames as Open Sound Control (OSC) messages over UDP."""

from collections.abc import Callable

from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder
from pythonosc.udp_client import UDPClient

from actionlet.cli.output import print_diagnostic
from actionlet.core.errors import InputError
from actionlet.spotting.events import Event, Frame

# The largest UDP port number.
_MAX_PORT = 65535


def create_osc_sender(address: str | None) -> Callable[[Event | Frame], None]:
    """Create a function that sends each spotting result as an OSC message.

    Parameters
    ----------
    address
        The value of --osc: "PORT" on the loopback interface, or "HOST:PORT". With None, nothing is sent.

    Returns
    -------
    callable
        A function of one event or frame. It prints a warning if the message cannot be sent.
    """
    if address is None:
        return lambda result: None
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and 1 <= int(port) <= _MAX_PORT):
        raise InputError(
            f"--osc must be PORT or HOST:PORT, with a port from 1 to {_MAX_PORT}, got {address!r}."
        )
    # An IPv6 host is written in square brackets.
    client = UDPClient(host.strip("[]") or "127.0.0.1", int(port))

    def send_result(result: Event | Frame) -> None:
        """Send `result` to `address`."""
        try:
            client.send(_build_message(result))
        except OSError as error:
            print_diagnostic(f"Cannot send an OSC message to {address}: {error.strerror}.")

    return send_result


def _build_message(result: Event | Frame) -> OscMessage:
    """Encode `result` as an /actionlet/event or /actionlet/frame message."""
    label = "" if result.label is None else str(result.label)
    # Times have the OSC type tag "d" (64-bit float), because a live feed may use Unix timestamps, and consecutive
    # 32-bit floats of that magnitude are 128 seconds apart.
    if isinstance(result, Event):
        builder = OscMessageBuilder("/actionlet/event")
        builder.add_arg(label, "s")
        builder.add_arg(result.start, "d")
        builder.add_arg(result.end, "d")
    else:
        builder = OscMessageBuilder("/actionlet/frame")
        builder.add_arg(result.time, "d")
        builder.add_arg(label, "s")
        builder.add_arg(result.progress, "f")
    builder.add_arg(result.probability, "f")
    builder.add_arg(result.person, "s")
    return builder.build()
