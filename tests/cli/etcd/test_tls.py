"""etcds://, with certificates on both sides."""

import os
import shutil
import subprocess

import pytest

from support.certificates import Authority
from support.dlock import DENIED, UNAVAILABLE, USAGE
from support.server import program
from support.stores.etcd import EtcdStore, EtcdWithTls


@pytest.fixture
def store(shared_store):
    return shared_store(EtcdWithTls)


def run(dlock, url):
    # Only a refusal that is final comes back within the test's patience.
    return dlock.via(url)("run", "--connect-timeout", "1h", "tls", "--", "true")


def test_a_lock_is_held_and_handed_over(dlock, name):
    holder = dlock.hold(name)
    waiter = dlock.queue(name)
    holder.finish().expect(0)
    waiter.wait_granted().finish().expect(0)


def test_a_host_name_is_verified_as_a_name(store, dlock):
    run(dlock, store.url().replace("127.0.0.1", "localhost")).expect(0)


def test_certificate_and_key_may_share_a_file(store, dlock, tmp_path):
    both = tmp_path / "both.pem"
    both.write_bytes(store.client.cert.read_bytes() + store.client.key.read_bytes())
    run(dlock, store.url(cert=both, key=None)).expect(0)


def test_a_key_in_a_pipe_is_refused(store, dlock, tmp_path):
    os.mkfifo(tmp_path / "key")
    run(dlock, store.url(key=tmp_path / "key")).expect(USAGE, "pipe")
    with store.client.key.open() as key:
        dlock("run", "-b", store.url(key="/dev/stdin"), "--", "true", stdin=key).expect(USAGE, "standard input")


def test_an_unknown_authority_is_refused(store, dlock):
    run(dlock, store.url(ca=None)).expect(DENIED, "?ca=FILE")


def test_the_system_roots_may_be_a_bundle(store, dlock):
    run(dlock.with_env(SSL_CERT_FILE=str(store.authority.cert)), store.url(ca=None)).expect(0)


def test_the_system_roots_may_be_a_directory(store, dlock, tmp_path):
    roots = tmp_path / "roots"
    roots.mkdir()
    shutil.copy(store.authority.cert, roots)
    subprocess.run([program("openssl"), "rehash", roots], check=True)
    run(dlock.with_env(SSL_CERT_DIR=str(roots)), store.url(ca=None)).expect(0)


class ForAnotherHost(EtcdWithTls):
    certified_hosts = "DNS:elsewhere.example"

    def ctl_command(self, *arguments, ports=None):
        return super().ctl_command("--insecure-skip-tls-verify", *arguments, ports=ports)


def test_a_trusted_certificate_for_another_host_is_refused(local, tmp_path):
    with ForAnotherHost(tmp_path / "store") as store:
        run(local, store.url()).expect(DENIED, "IP address mismatch")
        run(local, store.url().replace("127.0.0.1", "localhost")).expect(DENIED, "hostname mismatch")


def test_a_missing_or_untrusted_client_certificate_is_always_refused(store, dlock, tmp_path):
    stranger = Authority(tmp_path, "other-ca").issue("stranger")
    # Under TLS 1.3 the server's alert comes after the handshake, in a race with our first request.
    for _ in range(20):
        for url in (store.url(cert=None, key=None), store.url(cert=stranger.cert, key=stranger.key)):
            result = dlock.via(url)("run", "-v", "tls", "--", "true").expect(DENIED, "client certificate")
            assert "reset" not in result.err and "closed" not in result.err


@pytest.mark.parametrize("option", ["ca", "cert", "key"])
def test_a_file_that_is_missing_is_named(store, dlock, option):
    run(dlock, store.url(**{option: "missing.pem"})).expect(DENIED, f"{option}='{dlock.directory}/missing.pem'")


def test_a_key_for_another_certificate_is_named(store, dlock):
    run(dlock, store.url(key=store.authority.issue("other").key)).expect(DENIED, "key=")


def test_the_wrong_scheme_for_a_port_is_no_answer(store, shared_store, local):
    plain = shared_store(EtcdStore)
    for url in (EtcdStore.url(store), plain.url().replace("etcd:", "etcds:")):
        local.via(url)("run", "--connect-timeout", "500ms", "tls", "--", "true").expect(UNAVAILABLE)


def test_one_bad_certificate_does_not_hide_the_other_members(store, dlock, tmp_path):
    with EtcdWithTls(tmp_path / "stranger") as stranger:
        run(dlock, store.url([*stranger.ports, *store.ports])).expect(0)
