"""How this folder was made. It is a record, and is not run again.

Usage: python make.py SOURCE WORK, by a Python that has SOURCE (an export of 7e53b9e) installed.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from dataclasses import asdict
from pathlib import Path

from macrig.disk.reference import write_reference_disk
from macrig.rig.options import Options
from macrig.rig.profile import load_profile
from PIL import Image

HERE = Path(__file__).resolve().parent
SOURCE, WORK = map(Path, sys.argv[1:])
PROJECT, EXAMPLES, CACHE = WORK / "project", WORK / "examples", WORK / "cache"
os.environ |= {"MACRIG_CACHE": str(CACHE), "PYTHONDONTWRITEBYTECODE": "1", "PYTEST_ADDOPTS": "-p no:cacheprovider"}
os.environ["PATH"] = f"{Path(sys.executable).parent}:/usr/bin:/bin"


def run(line, status=0, **options):
    done = subprocess.run(shlex.split(line), stdout=subprocess.PIPE, text=True, **options)
    assert status in (None, done.returncode), f"{line}: {done.returncode}\n{done.stdout}"
    return done


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def save(name, value):
    write(HERE / name, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (SOURCE / page).read_text())


# What the docs gave: their tests, their profiles and their commands.

for text in blocks("README.md", "python") + blocks("docs/writing-tests.md", "python"):
    write(EXAMPLES / "docs" / text.split()[1], text)
write(EXAMPLES / "docs/pytest.ini", "[pytest]\n")
write(EXAMPLES / "docs/Shared/Read Me.txt", "hello\n")
shutil.copytree(SOURCE / "fixtures/projects/hello/forth", EXAMPLES / "docs/Hello")
shutil.copytree(SOURCE / "examples/any-guest", EXAMPLES / "any-guest")
shutil.copytree(EXAMPLES, HERE / "examples")

pages = "".join(page.read_text() for page in sorted(SOURCE.glob("docs/*.md")))
lines = re.findall(r"(?m)^(?:    |\$ )?(macrig (?:ladder|reproduce|report|verify|gate|image|volume|pack|host|doctor)\b.*)", pages)
write(HERE / "commands.txt", "".join(f"{line}\n" for line in dict.fromkeys(lines)))

shutil.copytree(HERE / "project", PROJECT)
os.chdir(PROJECT)
for text in blocks("docs/profiles.md", "toml") + blocks("docs/first-ladder.md", "toml"):
    write(text.split()[1], text)
shutil.copytree(SOURCE / "vm-images", "shipped/vm-images")
shutil.copytree(SOURCE / "reports", "shipped/contracts")
write("contracts/documented.toml", blocks("docs/release-gate.md", "toml")[0])
manifest = json.loads(blocks("docs/starter-packs.md", "json")[0])
manifest |= {"artifact": "MPW.img", "artifactBytes": os.path.getsize("Pack/MPW.img"), "artifactSHA256": sha256("Pack/MPW.img")}
write("Pack/starter-pack.manifest.json", json.dumps(manifest, indent=2))

# A user's disk, which is that release's reference guest, and its profiles.

write_reference_disk(WORK / "disk.img")
run(f"qemu-img convert -c -O qcow2 -o cluster_size=4096 {WORK}/disk.img {WORK}/disk.qcow2")
run(f"macrig image add mymac {WORK}/disk.qcow2 --like reference")
run(f"macrig image add added {WORK}/disk.qcow2")
run(f"macrig ladder --image mymac --rung preflight --out {WORK}/identity")
identity = json.loads((WORK / "identity/run.json").read_text())["rungs"][0]["identity"]
write("vm-images/every-key.toml", f"""\
format = 1
description = "Every key that one emulated machine can have"
attach_as = "cdrom"

[machine]
type = "mac99,via=pmu,graphics=off"
memory = 256
cpu = "G4"
resolution = "640x480x32"
screen = true
prom_env = {{ kept = "yes" }}
arguments = ["-name", "kept"]

[network]
restrict = true

[[disks]]
file = "mymac-1.qcow2"
sha256 = "{sha256("vm-images/mymac-1.qcow2")}"
cdrom = false

[[disks]]
folder = "../Shared"

[[disks]]
pack = "../Pack"
cdrom = true

[wire]
address = "10.0.2.2"
port = 5250
projects = "Projects"
redial_seconds = 2
toolchain_files = ["Forth:Compiler", "Forth:Toolbox"]

[worker]
probe = "port"
port = 1400
machine_id = "macrig-reference"
policy_digest = "{identity["worker_policy"]}"

[shutdown]
route = "finder"

[gate]
deep = true

[[install]]
file = "../Shared/Read Me.txt"
to = "Installed"

[expect]
guest_build = "{identity["guest_build"]}"
resident_fingerprint = "{identity["resident_build"]}"

[deadlines]
boot = 61
worker = 21
restore = 22
redial = 23
build = 62
scene = 24
shutdown = 25
monitor = 26

[faults.little-memory]
machine.memory = 64
""")
run(f"pytest test_profiles.py --macrig-update-screens --macrig-out={WORK}/screens")
Image.new("RGB", Image.open("desktop.png").size).save("black.png")

# Profiles that extend none, so that all of their settings are the file's or a default.
alone = [path for path in sorted([*Path().rglob("vm-images/*.toml"), *EXAMPLES.rglob("*.toml")]) if "extends =" not in path.read_text()]
save("settings.json", {
    str(path.absolute().relative_to(WORK)): asdict(load_profile(str(path), PROJECT).settings) for path in alone
})
save("options.json", asdict(Options()))

# Contracts, and runs at a clean commit.

for name in ("signer", "stranger"):
    run(f"openssl genpkey -algorithm ed25519 -out {WORK}/{name}.pem")
    run(f"openssl pkey -in {WORK}/{name}.pem -pubout -out {name}.pub")
# A hundred years, so that the verdicts do not change with the date.
top = 'format = 1\nlevel = "reference"\nmax_age_days = 36500\n'
goal = '\n[[goal]]\nname = "{}"\n{}\n'.format
write("contracts/every-key.toml", f"""{top}title = "Every key"
signers = ["{Path("signer.pub").read_text().split()[3]}"]
same_commit = true
allow_dirty = false
allow_flaky = false

[[goal]]
name = "ladder"
says = "The loop works"
ladder = ["simple"]
level = "reference"
host = "builtin"

[[guard]]
name = "tests"
junit = "../tests.xml"
tests = ["test_short.*"]
may_skip = ["not tonight"]

[[guard]]
name = "mutants"
mutants = "../mutants.json"

[[goal]]
name = "app"
rungs = ["simple"]
host_name = "now-app"
opt_in = true
""")
write("contracts/simple.toml", top + goal("simple", 'ladder = ["simple"]'))
write("contracts/too-much.toml", top + goal("emulator", 'ladder = ["simple"]\nlevel = "emulator"') + goal("absent", 'ladder = ["forks"]'))
write("contracts/short.toml", top + goal("one", 'rungs = ["test_one"]') + goal("two", 'rungs = ["test_short.py::test_two"]'))
night = re.findall(r"def (test_\w+)", Path("test_night.py").read_text())
write("contracts/night.toml", top + "".join(goal(name, f'rungs = ["{name}"]') for name in night))

run("git init -q")
run("git add -A")
run("git -c user.name=user -c user.email=user@example.org commit -qm Tests")
commit = run("git rev-parse HEAD").stdout.strip()
run(f"macrig ladder --rung preflight --rung simple --sign-key {WORK}/signer.pem --out runs/signed")
run("pytest test_night.py --macrig-out=runs/failed", status=1)
for shard in (1, 2):
    run(f"pytest test_short.py -k 'one or two' --macrig-shard={shard}/2 --macrig-out=runs/shard-{shard} --junitxml=tests.xml -o junit_suite_name={commit}")
run("pytest test_short.py --macrig-out=runs/killed", status=-9)
started = json.loads(Path("runs/signed/run.json").read_text())["started"]
write("mutants.json", json.dumps({"format": 1, "started": started, "commit": commit, "dirty": False, "declared": 1, "mutants": {"area/one": "killed"}}))
run(f"pytest test_attach.py --macrig-out={WORK}/attached")
shutil.rmtree(".git")

# The host's store, and the public surface.

shutil.copy(HERE.parent / "surface.py", WORK)
shutil.copy(HERE / "make_live.py", WORK)
run(f"pytest {WORK}/make_live.py --macrig-out={WORK}/live", env=os.environ | {"KEPT": str(HERE)})
shutil.copy(WORK / "Project.ckp", PROJECT)
shutil.copytree(PROJECT, HERE / "project", dirs_exist_ok=True)

# A saved state's memory is left out: it holds QEMU's firmware. So is a link to a dead run's sockets.
def keep(item):
    item.uname = item.gname = ""
    return None if item.name.endswith("/state") or item.issym() else item

with tarfile.open(HERE / "cache.tar.xz", "w:xz") as archive:
    archive.add(CACHE / "v1", "v1", filter=keep)

# What commands that boot nothing answered. Each runs in a fresh copy of the project.

disk = "vm-images/mymac-1.qcow2"
questions = [
    "verify runs/signed --signer signer.pub",
    "verify runs/signed --signer stranger.pub",
    "verify runs/failed --signer signer.pub",
    *(f"verify runs/{name}" for name in ("signed", "failed", "killed", "shard-1")),
    *(f"report runs/{name}" for name in ("signed", "failed", "killed", "shard-1")),
    "report runs/shard-1 runs/shard-2",
    "report runs --out history.html --markdown summary.md --junit merged.xml",
    "gate runs/signed --contract contracts/every-key.toml",
    "gate runs/signed --contract contracts/every-key.toml --with app",
    f"gate runs/signed --contract contracts/simple.toml --commit {commit} --signer signer.pub",
    "gate runs/signed --contract contracts/simple.toml --signer stranger.pub",
    f"gate runs/signed --contract contracts/simple.toml --commit {'0' * 40}",
    "gate runs/signed --contract contracts/too-much.toml",
    "gate runs/failed --contract contracts/night.toml --html gate.html --markdown gate.md",
    "gate runs/shard-1 runs/shard-2 --contract contracts/short.toml",
    "gate runs/shard-1 --contract contracts/short.toml",
    "gate runs/killed --contract contracts/short.toml",
    f"image add again {disk} --like reference",
    "image qualify mymac --offline",
    "image list",
    f"volume check {disk} --deep",
    "volume check Pack/MPW.img",
    f"volume ls {disk} 'System Folder' -R",
    "pack check Pack",
    "pack build Pack -o pack.img",
    "project check Project.ckp",
]
answers = []
for question in questions:
    copy = shutil.copytree(HERE / "project", WORK / "asked")
    done = run(f"macrig {question} --json", status=None, cwd=copy)
    answers.append({"command": f"{question} --json", "status": done.returncode, "json": json.loads(done.stdout)})
    shutil.rmtree(copy)
save("answers.json", answers)

# Only the keys of these answers are the same on another computer.
questions = ["doctor --json", "gc --json", "host conformance --no-guest --no-stdio --json"]
save("keys.json", {each: json.loads(run(f"macrig {each}", cwd=EXAMPLES).stdout) for each in questions})
