"""A real time-stamp authority on loopback: `openssl ts` behind a small HTTP server."""

import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

CONFIGURATION = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
certs = middle.pem
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
ess_cert_id_alg = sha256
[strict]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha512
[req]
distinguished_name = req
[issuer]
basicConstraints = critical,CA:TRUE
[signer]
extendedKeyUsage = critical,timeStamping
"""


class Authority:
    """Like a public one, it signs under an intermediate certificate and does not send its `root`.

    Set `answer` to make it misbehave: it turns a request's bytes into the reply's, or into a status.
    """

    def __init__(self, folder, name="Test Authority"):
        self.folder, self.root, self.requests = folder, folder / "root.pem", []
        self.answer = self.sign
        (folder / "openssl.cnf").write_text(CONFIGURATION)
        self.certify("root", f"{name} Root", "issuer")
        self.certify("middle", f"{name} CA", "issuer", "root")
        self.certify("signer", name, "signer", "middle")

    def certify(self, file, name, kind, issuer=None):
        self.openssl(
            *("req", "-x509", "-nodes", "-config", "openssl.cnf"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-subj", f"/CN={name}", "-extensions", kind, "-keyout", f"{file}.key", "-out", f"{file}.pem"),
            *(("-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key") if issuer else ()),
        )

    def openssl(self, *arguments):
        return subprocess.run(
            ["openssl", *arguments], cwd=self.folder, check=True, capture_output=True
        ).stdout

    def sign(self, request, section="ours"):
        (self.folder / "request").write_bytes(request)
        return self.openssl(*f"ts -reply -config openssl.cnf -section {section} -queryfile request".split())

    def __enter__(self):
        authority = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                authority.requests.append(self.rfile.read(int(self.headers["Content-Length"])))
                reply = authority.answer(authority.requests[-1])
                if reply is not None:
                    status, body = (reply, b"") if isinstance(reply, int) else (200, reply)
                    self.send_response(status)
                    self.send_header("Location", f"{authority.url}/moved")
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
