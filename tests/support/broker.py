"""A real Mosquitto on loopback, and a subscriber that keeps what it hears."""

import getpass
import json
import shutil
import signal
import socket
import subprocess
import threading

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from support.hub import eventually, free_port
from support.requirements import require, require_program


class Broker:
    """`with Broker(tmp_path) as broker`. `port` is open to all; `guarded_port` obeys `guard`.

    Sessions and retained messages outlive `stop()` only if the broker is `persistent`.
    """

    def __init__(self, folder, *guard, persistent=False):
        self._program = shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")
        require(self._program, "mosquitto (Debian package mosquitto)")
        self.port = self.guarded_port = free_port()
        while self.guarded_port == self.port:
            self.guarded_port = free_port()
        self._config = folder / "mosquitto.conf"
        self._log = folder / "mosquitto.log"
        self._subscribers = []
        lines = [
            f"user {getpass.getuser()}",
            "per_listener_settings true",
            f"persistence {str(persistent).lower()}",
            f"persistence_location {folder}/",
            f"listener {self.port} 127.0.0.1",
            "allow_anonymous true",
            *([f"listener {self.guarded_port} 127.0.0.1", *guard] if guard else []),
        ]
        self._config.write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        for subscriber in self._subscribers:
            subscriber.close()

    def start(self):
        with self._log.open("w") as log:
            self._process = subprocess.Popen([self._program, "-c", self._config], stderr=log)
        eventually(self._listening)

    def stop(self):
        self._process.terminate()
        self.thaw()
        self._process.wait()

    def reload(self):
        self._process.send_signal(signal.SIGHUP)

    def freeze(self):
        """Keep connections open and answer nothing, as behind a pulled cable."""
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def subscribe(self, topic="#"):
        self._subscribers.append(Subscriber(self.port, topic, f"test{len(self._subscribers)}"))
        return self._subscribers[-1]

    def _listening(self):
        assert self._process.poll() is None, self._log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Subscriber:
    """Has a lasting session, so a persistent broker keeps its messages through a restart."""

    def __init__(self, port, topic, name):
        self.messages = []
        subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        self.client.reconnect_delay_set(0.1, 0.2)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _, __, message: self.messages.append(message)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(30)

    def texts(self, topic):
        return [each.payload.decode() for each in list(self.messages) if each.topic == topic]

    def objects(self, topic):
        return [json.loads(text) for text in self.texts(topic)]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


def password_guard(folder, username, password):
    """Lines for `Broker` that let one user in."""
    program = require_program("mosquitto_passwd", "mosquitto")
    subprocess.run([program, "-b", "-c", folder / "users", username, password], check=True)
    return [f"password_file {folder / 'users'}"]
