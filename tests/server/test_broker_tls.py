"""A `rediss://` broker must show a certificate that is trusted, and that is for its name."""

import shutil
import socket
import subprocess

import pytest
from celery import Celery
from kombu.exceptions import OperationalError

from benchmarks.support.services import Service, free_port
from harness import lacking
from mutascope.errors import BadInput
from mutascope_server.broker import VARIABLE
from mutascope_server.celery_app import celery_settings


def test_certificates_are_verified_unless_the_url_says_otherwise(tmp_path, monkeypatch):
    if not shutil.which("redis-server") or not shutil.which("openssl"):
        lacking("redis-server and openssl on the PATH")
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    making += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(making.split(), cwd=tmp_path, check=True, capture_output=True)
    port, trusted = free_port(), f"ssl_ca_certs={tmp_path}/cert"
    command = f"redis-server --bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no"
    command += " --tls-cert-file cert --tls-key-file key"

    def answers():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    def connect(host, query=""):
        monkeypatch.setenv(VARIABLE, f"rediss://{host}:{port}/0?{query}")
        with Celery(set_as_current=False, changes=celery_settings()).connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)

    with Service(command.split(), tmp_path / "log", answers, options={"cwd": tmp_path}):
        with pytest.raises(OperationalError, match=r"self.signed"):
            connect("127.0.0.1")
        with pytest.raises(OperationalError, match="Hostname mismatch"):
            connect("localhost", trusted)
        with pytest.raises(BadInput, match="required, optional or none"):
            connect("127.0.0.1", "ssl_cert_reqs=true")
        connect("127.0.0.1", trusted)
        connect("localhost", "ssl_cert_reqs=CERT_NONE")
