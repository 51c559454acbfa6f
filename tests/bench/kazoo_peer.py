"""The usual script around kazoo's Lock. Usage: kazoo_peer.py HOST:PORT PATH COMMAND..."""

import subprocess
import sys

from kazoo.client import KazooClient

client = KazooClient(sys.argv[1])
client.start()
with client.Lock(sys.argv[2]):
    status = subprocess.call(sys.argv[3:])
client.stop()
sys.exit(status)
