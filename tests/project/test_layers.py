"""A folder of src/ uses only those below it."""

import re

import pytest

from support.dlock import ROOT
from support.stores import STORES

SOURCES = ROOT / "src"

MAY_USE = {
    "core": [],
    "posix": ["core"],
    "net": ["core", "posix"],
    "backends": ["core", "posix", "net"],
    "lock": ["core", "posix"],
    "supervise": ["core", "posix", "lock"],
    "cli": ["core", "posix", "lock", "supervise", "backends/registry.h"],
}

# A library's headers are slow to compile, and its types must not spread.
HOME_OF_LIBRARY = {
    "CLI/": "cli/arguments.cpp",
    "nlohmann/": "(core/claim|cli/json).cpp",
    "openssl/": "net/openssl.h",
    "hiredis/": "backends/redis/",
    "nghttp2/": "backends/etcd/",
    "protozero/": "backends/etcd/",
    "zookeeper/": "backends/zookeeper/",
}


def sources(folder):
    found = {str(path.relative_to(SOURCES)): path.read_text() for path in (SOURCES / folder).rglob("*.[hc]*")}
    assert found
    return found.items()


def test_every_folder_has_a_layer():
    assert {path.name for path in SOURCES.iterdir() if path.is_dir()} == set(MAY_USE)


@pytest.mark.parametrize("folder", MAY_USE)
def test_includes_point_down(folder):
    for file, text in sources(folder):
        for header in re.findall(r'#include "(.+)"', text):
            assert header.startswith((f"{folder}/", *MAY_USE[folder])), f"{file} includes {header}"
        for header in re.findall(r"#include <(.+)>", text):
            for library, home in HOME_OF_LIBRARY.items():
                assert not header.startswith(library) or re.match(home, file), f"{file} includes {header}"


@pytest.mark.parametrize("folder", ["lock", "supervise"])
def test_shared_logic_names_no_store(folder):
    stores = "|".join(store.kind for store in STORES if store.leased)
    for file, text in sources(folder):
        assert not re.search(stores, text, re.IGNORECASE), file


def test_backends_do_not_print_exit_or_signal():
    for file, text in sources("backends"):
        assert not re.search(r"(::|\b)(_?exit|_Exit|abort|f?printf|kill|killpg)\(|std::c(out|err)|fmt::print", text), file
