"""What the test and the script share: the guest's command line, and a server for it to call."""

import contextlib
import socketserver
import threading


def run(vm, command):
    """The guest answers each line on its serial port with `ok ...` or `error ...`."""
    vm.serial.send(f"{command}\n")
    answer = vm.serial.expect(r"(?m)^(ok|error) ?(.*?)\r?\n")
    assert answer[1] == "ok", f"{command}: {answer[2]}"
    return answer[2]


class Greeter(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"hello " + self.rfile.readline())


@contextlib.contextmanager
def greeting_server():
    """Gives its port on loopback."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Greeter) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
