"""A proxy, or a TLS gateway, on loopback. Whatever it is asked for, it leads only to the scripted model."""

import contextlib
import select
import socket
import socketserver
import ssl
import subprocess
import threading


class Tunnel(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, model, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = ("127.0.0.1", model.server_port)
        self.tls = tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self._serve_while, args=(model,), daemon=True).start()

    def _serve_while(self, model):
        self.timeout = 0.1
        with self:
            while not model.closing.is_set():
                self.handle_request()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as model:
            client = self.server.tls.wrap_socket(self.request, server_side=True) if self.server.tls else self.request
            with client:
                _copy_both_ways(client, model)


def _copy_both_ways(client, model):
    while True:
        for source in select.select([client, model], [], [])[0]:
            data = source.recv(65536)
            if not data:
                return
            if data.startswith(b"CONNECT "):
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                (model if source is client else client).sendall(data)


def private_authority(folder, name="IP:127.0.0.1"):
    """Makes folder/ca.pem, and returns a server's context with a certificate for that name that it signed."""

    def openssl(*args):
        subprocess.run(["openssl", *args], cwd=folder, check=True, capture_output=True)

    new_key = ("req", "-newkey", "rsa:2048", "-nodes")
    (folder / "names").write_text(f"subjectAltName={name}\n")
    openssl(*new_key, "-x509", "-subj", "/CN=test authority", "-keyout", "ca.key", "-out", "ca.pem")
    openssl(*new_key, "-subj", "/CN=gateway", "-keyout", "gateway.key", "-out", "gateway.csr")
    signer = ("-CA", "ca.pem", "-CAkey", "ca.key", "-set_serial", "2", "-extfile", "names", "-sha256")
    openssl("x509", "-req", "-in", "gateway.csr", *signer, "-out", "gateway.crt")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "gateway.crt", folder / "gateway.key")
    return context
