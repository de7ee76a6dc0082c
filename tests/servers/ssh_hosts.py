"""Runs a real sshd on loopback, with its own keys, until it gets SIGTERM.

FOLDER/config is the ssh config that reaches it, and appears once it listens. Its hosts:

    dead      refuses connections
    silent    accepts them and never speaks
    stranger  does not know our key
    changed   has another host key than the one we know
    jumped    is reached through another host
    bare      has nothing on its PATH but sh
    homeless  has an empty home, where the others share FOLDER/home
    any other name logs in; a name in ROLES finds itself in $ROLE there
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

ROLES = ["good", "hung", "crashed", "babbling", "cut", "escaping"]


def bound_socket():
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held


def port_of(held):
    return held.getsockname()[1]


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


def server_config(folder, port):
    return f"""
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/user_key.pub
PidFile none
StrictModes no
PermitRootLogin yes
PermitOpen 127.0.0.1:{port}
AcceptEnv ROLE HOST_PATH HOST_HOME
SetEnv HOME={folder}/home TMPDIR={folder}/tmp
ForceCommand PATH=$HOST_PATH HOME=$HOST_HOME exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"
"""


def client_config(folder, port, dead, silent):
    def environment(path, role="", home="home"):
        return f"SetEnv HOST_PATH={path} HOST_HOME={folder}/{home} ROLE={role}"

    path = f"{folder}/bin:/usr/bin:/bin"
    roles = "".join(f"Host {role}\n  {environment(path, role)}\n" for role in ROLES)
    return f"""{roles}
Host dead
  Port {dead}
Host silent
  Port {silent}
Host stranger
  User nobody-at-all
Host changed
  HostKeyAlias changed
Host jumped
  ProxyJump gateway
Host homeless
  {environment(path, home="tmp")}
Host bare
  {environment(folder / "bare")}
Host *
  HostName 127.0.0.1
  Port {port}
  HostKeyAlias sshd
  IdentityFile {folder}/user_key
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile {folder}/known_hosts
  StrictHostKeyChecking yes
  KexAlgorithms curve25519-sha256
  {environment(path)}
"""


def await_listener(port, sshd):
    while sshd.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    sys.exit("sshd did not start")


def main():
    folder = Path(sys.argv[1]).resolve()
    for name in ("bin", "bare", "tmp", "home"):
        (folder / name).mkdir(parents=True)
    (folder / "bare/sh").symlink_to(shutil.which("sh"))
    host_key, user_key = make_key(folder / "host_key"), make_key(folder / "user_key")
    (folder / "known_hosts").write_text(f"sshd {host_key}changed {user_key}")

    dead, silent = bound_socket(), bound_socket()
    silent.listen()
    with bound_socket() as free:
        port = port_of(free)
    (folder / "sshd_config").write_text(server_config(folder, port))
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # where it drops its privileges

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    log = folder / "sshd.log"
    sshd = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config", "-E", log])
    try:
        await_listener(port, sshd)
        (folder / "draft").write_text(client_config(folder, port, port_of(dead), port_of(silent)))
        (folder / "draft").rename(folder / "config")
        sshd.wait()
    finally:
        sshd.terminate()


main()
