"""Fetching with real git: refs, private repositories, and hostile names."""

import base64
import contextlib
import getpass
import http.server
import os
import shutil
import socket
import subprocess
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import make_url

from benchmarks.support.services import Service, free_port
from harness import lacking
from mutascope.errors import BadInput
from mutascope_server.db.database import open_database, writing
from mutascope_server.jobs.submit import checked_ref
from mutascope_server.projects import credentials
from mutascope_server.projects import store as project_store
from mutascope_worker.mirror import GitFailed, Mirror
from mutascope_worker.remote import Remote

TOKEN = "t0k'en$(id)%s"


@pytest.fixture
def origin(project):
    project.write({"a.py": "1"}).commit()
    return project


@pytest.fixture
def mirror(tmp_path, origin):
    def opened(url=f"file://{origin.root}", **secrets):
        return Mirror(tmp_path / "mirror", Remote(url, **secrets), threading.Event()).opened()

    return opened


def test_each_kind_of_ref_is_as_the_remote_has_it_now(origin, mirror, tmp_path):
    def commit(text):
        origin.write({"a.py": text}).commit()
        return origin.git("rev-parse", "HEAD")

    with mirror() as opened:
        first = opened.resolve("HEAD").commit
        origin.git("tag", "-am", "Release", "v1")
        origin.git("checkout", "-q", "--detach")
        origin.git("update-ref", "refs/pull/7/head", request := commit("2"))
        origin.git("checkout", "-q", "main")
        second = commit("3")
        origin.git("branch", odd := "a/$(id);'é")
        for ref, revision in {
            "HEAD": (second, "main"),
            "refs/heads/main": (second, "main"),
            odd: (second, odd),
            "v1": (first, None),
            first[:8]: (first, None),
            "refs/pull/7/head": (request, None),
        }.items():
            assert opened.resolve(ref) == revision
        origin.git("branch", "-D", odd)
        origin.git("update-ref", "-d", "refs/pull/7/head")
        for gone in odd, "refs/pull/7/head", "0" * 40:
            with pytest.raises(BadInput, match="no branch, tag or commit"):
                opened.resolve(gone)
        opened.check_out(first, "v1", tmp_path / "tree")
    assert (tmp_path / "tree/a.py").read_text() == "1"
    assert subprocess.check_output(["git", "describe"], cwd=tmp_path / "tree") == b"v1\n"


def test_a_damaged_mirror_is_fetched_anew(origin, mirror, tmp_path):
    with mirror() as opened:
        revision = opened.resolve("main")
        (tmp_path / "mirror/repository/refs/heads/main.lock").touch()
        for pack in tmp_path.glob("mirror/repository/objects/pack/*.pack"):
            pack.unlink()
        assert opened.resolve("main") == revision


@given(
    st.text("-+/.ab@{}:~^ *\\\n", max_size=6) | st.sampled_from(["--upload-pack=id", "a.lock", "a.lock/b"])
)
def test_a_ref_is_taken_only_if_git_would_take_it_for_a_name(ref):
    is_name = not ref.startswith(("-", "+")) and ref != "@"
    is_name = (
        is_name
        and not subprocess.run(["git", "check-ref-format", f"refs/heads/{ref}"], check=False).returncode
    )
    with contextlib.nullcontext() if is_name else pytest.raises(BadInput):
        assert checked_ref(ref) == ref


@pytest.mark.parametrize("url", ["--upload-pack=touch ran", "ext::touch ran", "$(touch ran)", "a; touch ran"])
def test_a_url_is_never_an_option_or_a_command(mirror, tmp_path, url):
    with mirror(url) as opened, pytest.raises(GitFailed):
        opened.resolve("main")
    assert not list(tmp_path.rglob("ran"))


def test_a_server_that_never_answers_is_given_up(mirror, monkeypatch):
    monkeypatch.setattr("mutascope_worker.mirror.STALL_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"git://127.0.0.1:{silent.getsockname()[1]}/a"
        with mirror(url) as opened, pytest.raises(GitFailed, match="no progress"):
            opened.resolve("main")


@pytest.fixture
def host(origin):
    """Serves the repository to clients with the token, and echoes wrong credentials in its refusal."""
    origin.git("update-server-info")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=origin.root)

        def do_GET(self):
            login = base64.b64decode(self.headers.get("Authorization", "")[6:]).decode()
            if login.partition(":")[2] == TOKEN:
                return super().do_GET()
            self.send_response(403 if login else 401)
            self.send_header("WWW-Authenticate", "Basic")
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            return self.wfile.write(f"Refused {login}".encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}/.git"
        server.shutdown()


def test_a_token_opens_a_private_repository_and_is_kept_nowhere(mirror, host, tmp_path):
    for url, secrets in (f"http://{host}", {"token": "wrong-one"}), (f"http://me:wrong-one@{host}", {}):
        with (
            mirror(url, **secrets) as opened,
            pytest.raises(GitFailed, match=r"Refused \S+:\*\*\*") as caught,
        ):
            opened.resolve("main")
        assert "wrong-one" not in str(caught.value)
    with mirror(f"http://{host}", token=TOKEN) as opened:
        opened.check_out(opened.resolve("main").commit, "main", tmp_path / "tree")
    kept = [path for name in ("mirror", "tree") for path in (tmp_path / name).rglob("*") if path.is_file()]
    assert kept and not any(b"t0k" in path.read_bytes() for path in kept)


def test_a_deploy_key_opens_a_private_repository(origin, mirror, tmp_path, request):
    sshd = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin") or lacking("sshd")
    for name, passphrase in {"host": "", "ours": "", "locked": "passphrase"}.items():
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", passphrase, "-f", tmp_path / name], check=True)
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    port, engine = free_port(), open_database(make_url(f"sqlite:///{tmp_path}/store.db"))
    request.addfinalizer(engine.dispose)

    def answers():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    def key(name):
        text = "Deploy key\r\n" + (tmp_path / name).read_text().replace("\n", "\r\n")
        with writing(engine) as session:
            project_store.configure(stored := project_store.add_project(session, "a"), deploy_key=text)
            return credentials.load(stored, "deploy_key")

    for name, message in {"locked": "no passphrase", "ours.pub": "the private one"}.items():
        with pytest.raises(BadInput, match=message):
            key(name)
    options = (
        f"ListenAddress=127.0.0.1:{port}",
        f"AuthorizedKeysFile={tmp_path}/ours.pub",
        "StrictModes=no",
        "PidFile=none",
    )
    command = [
        sshd,
        "-De",
        "-f",
        os.devnull,
        "-h",
        tmp_path / "host",
        "-oUsePAM=yes",
        *(f"-o{each}" for each in options),
    ]
    url = f"ssh://{getpass.getuser()}@127.0.0.1:{port}{origin.root}"
    with Service(command, tmp_path / "log", answers):
        with (
            mirror(url, deploy_key=key("host")) as opened,
            pytest.raises(GitFailed, match="Permission denied"),
        ):
            opened.resolve("main")
        with mirror(url, deploy_key=key("ours")) as opened:
            assert opened.resolve("main").branch == "main"
    assert not (tmp_path / "mirror/key").exists()


def test_a_commit_is_the_repositorys_own_only_if_a_branch_or_a_tag_leads_to_it(origin, mirror):
    def commit(ref):
        origin.git("commit", "-q", "--allow-empty", "-m", ref)
        origin.git("update-ref", ref, "HEAD")
        return origin.git("rev-parse", "HEAD")

    first = origin.git("rev-parse", "HEAD")
    origin.git("checkout", "-q", "--detach")
    tagged, earlier, head = commit("refs/tags/v1"), commit("refs/keep-around/a"), commit("refs/pull/7/head")
    with mirror() as opened:
        opened.resolve("refs/pull/7/head")
        assert [opened.is_own(each) for each in (first, tagged, earlier, head)] == [True, True, False, False]
        origin.git("branch", "adopted", earlier)
        assert opened.is_own(earlier) and not opened.is_own(head)


def test_the_default_branch_is_the_one_that_the_remote_has_now(origin, mirror):
    origin.git("checkout", "-qb", "feature")
    origin.write({"later": ""}).commit()
    with mirror() as opened:
        feature = opened.resolve("feature").commit
        assert opened.is_on_branch(feature, None) and not opened.is_on_branch(feature, "main")
        origin.git("checkout", "-q", "main")
        assert opened.is_on_branch(opened.resolve("main").commit, None)
        assert not opened.is_on_branch(feature, None)


def test_a_short_password_is_masked_in_gits_output():
    assert Remote("https://me:x7z@example.org/a.git").redacted("refused x7z") == "refused ***"
