"""Stands in for an smbd: comes under the guard, then writes the time to a diary while it runs.

It ignores the end of its daemon, so that only the fence can stop it. It imports next to nothing,
as tests start many.
"""
import os
import select
import socket
import sys
import time

STEP_S = 0.01


def main(socket_path, request, diary_path, role):
    diary = os.open(diary_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    listener = socket.socket(socket.AF_UNIX)
    if role == "listener":
        listener.bind(diary_path + ".socket")
        listener.listen()
    daemon = socket.socket(socket.AF_UNIX)
    daemon.connect(socket_path)
    daemon.sendall(bytes.fromhex(request))
    if daemon.recv(36, socket.MSG_WAITALL)[32:] != bytes(4):
        sys.exit("the daemon has not admitted this process")
    while not select.select([sys.stdin], [], [], STEP_S)[0]:
        os.write(diary, b"%f\n" % time.monotonic())


if __name__ == "__main__":
    main(*sys.argv[1:])
