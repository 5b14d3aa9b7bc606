"""Results of NOW's own guest code, replayed against the reference guest."""

import dataclasses
import json
import zlib

import pytest
from macrig import ClassicFile
from support.bare_guest import Refusal, refused
from support.guest_projects import PROJECT_ID, build, project, stage


@pytest.fixture(scope="module")
def vectors(shared):
    return json.loads((shared / "now/vectors.json").read_text())


@pytest.fixture(params=["native", "qemu"])
def host(request, native):
    if request.param == "qemu":
        yield request.getfixturevalue("booted")[1]
        return
    with native() as guest:
        host = guest.connect()
        host.show_projects()
        yield host


def classic(entry):
    forks = bytes.fromhex(entry["dataHex"]), bytes.fromhex(entry["resourceHex"])
    return ClassicFile(*forks, entry["type"], entry["creator"], int(entry["flags"], 16))


def empty_projects(host):
    for entry in host.ask("file.list", path="Projects")["entries"]:
        host.ask("file.trash", path=f"Projects:{entry['name']}")


def catalog(host):
    return host.command("development-project", action="catalog").get("Project")


def without_prose(result):
    return {**result, "error": result.get("error", {}).get("code")}


def test_exchanges(host, vectors):
    for exchange in vectors["exchanges"]:
        empty_projects(host)
        for step in exchange["steps"]:
            if "request" in step:
                host.send(step["request"])
                assert without_prose(host.reply()) == without_prose(step["result"])
            elif "transfer" in step:
                file, candidate = step["transfer"]["file"], step["transfer"]["candidate"]
                try:
                    host.put(file["path"].replace("/", ":"), classic(file), developmentCandidate=candidate)
                except Refusal as refusal:
                    assert refusal.code == step["outcome"]
                else:
                    assert step["outcome"] == "ok"
            elif "folder" in step:
                for file in step["files"]:
                    host.put(f"Projects:{step['folder']}:{file['path'].replace('/', ':')}", classic(file))
            else:  # These projects pin MPW, so leave the mark that its build would.
                host.put(f"Projects:.NOW Candidates:{step['candidate']}:.NOW Built", ClassicFile(b"ok"))


def test_projects(host, vectors):
    empty_projects(host)
    for vector in vectors["projects"]:
        host.put("Projects:Tide:Project.ckp", ClassicFile(vector["text"].encode()), overwrite=True)
        expected = "{id}|{name}".format(**vector["parsed"]) if vector["guest"] == "accept" else None
        assert catalog(host) == expected, vector["name"]


def test_macbinary(host, vectors):
    def without_dates(stream):
        return stream[:91] + stream[99:124] + stream[126:]

    for vector in vectors["macbinary"]:
        path, stream = f"Vectors:{vector['offeredName']}", bytes.fromhex(vector["streamHex"])
        if vector["guest"] == "reject":
            with refused("io-error"):
                host.put_stream(path, stream, overwrite=True)
            continue
        assert host.put_stream(path, stream, overwrite=True)["crc32"] == zlib.crc32(stream)
        assert host.get(path) == classic(vector["landed"]), vector["name"]
        fetched = host.fetch("file.get", container="macbinary", path=path)
        assert without_dates(fetched) == without_dates(bytes.fromhex(vector["fetchedBackHex"]))


def test_tree_digests(native, make_disk, vectors):
    for vector in vectors["digests"]:
        # On the disk from the start, because a put would drop the Finder flags.
        files = {f"Projects:Tide:{file['path'].replace('/', ':')}": classic(file) for file in vector["files"]}
        with native(make_disk(files)) as guest:
            host = guest.connect()
            rows = host.command("development-project", projectID=catalog(host)[: len(PROJECT_ID)], cursor=0)
        assert (rows["Digest"], int(rows["Files"])) == (vector["treeDigest"], vector["treeFileCount"])


def test_product_digests(host, vectors):
    for vector in vectors["digests"]:
        made = next(classic(file) for file in vector["files"] if file["path"] == vector["productPath"])
        tree = project(host, {"Made": dataclasses.replace(made, flags=0)}, ["copy|Made|{product}"])
        rows = build(host, stage(host, tree))
        assert (rows["Product digest"], rows["Product"]) == (vector["productDigest"], vector["productRef"])
