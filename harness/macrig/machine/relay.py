"""QEMU runs this for each connection that the guest makes: it hands the connection to the harness and ends.

It runs as `python -IS relay.py SOCKET` and uses `_socket` and `posix`, because `socket` and `os` would double its time.
"""

import _socket
import posix
import sys

if __name__ == "__main__":
    harness = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
    # If nothing listens on that socket, the guest sees its connection close.
    if harness.connect_ex(sys.argv[1]) == 0:
        # macOS empties and shuts a socket that its sender closes before it has arrived. So a pipe goes with
        # the connection, which is standard input, and this process stays until the harness has closed that pipe.
        arrival, token = posix.pipe()
        descriptors = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, token))
        harness.sendmsg([b"dial"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
        posix.close(token)
        posix.read(arrival, 1)
