"""QEMU runs this for each connection that the guest makes: it hands the connection to the harness and ends.

It runs as `python -IS relay.py SOCKET` and uses `_socket`, because importing `socket` would double its time.
"""

import _socket
import sys

if __name__ == "__main__":
    harness = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    # If nothing is offered there, the guest sees a close.
    if harness.connect_ex(sys.argv[1]) == 0:
        standard_input = bytes(4)
        harness.sendmsg([b"dial"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, standard_input)])
