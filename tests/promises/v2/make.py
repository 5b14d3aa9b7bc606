"""How this folder was made. It is a record, and is not run again.

Usage: python make.py SOURCE WORK, by a Python that has SOURCE (an export of b458bd7) installed.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from macrig.profiles.profile import load_profile

HERE = Path(__file__).resolve().parent
SOURCE, WORK = map(Path, sys.argv[1:])
PROJECT = WORK / "project"
os.environ |= {"MACRIG_CACHE": str(WORK / "cache"), "PYTHONDONTWRITEBYTECODE": "1", "PYTEST_ADDOPTS": "-p no:cacheprovider"}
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


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (SOURCE / page).read_text())


# What the docs gave: their tests and their commands.

for page in ("README", "docs/applications", "docs/machines", "docs/saved-states", "docs/writing-tests", "docs/your-application"):
    for text in blocks(f"{page}.md", "python"):
        write(HERE / "examples" / text.split()[1], text)
write(HERE / "examples/Shared/Read Me.txt", "hello\n")
shutil.copytree(SOURCE / "fixtures/projects/hello/forth", HERE / "examples/Hello")

pages = "".join(page.read_text() for page in [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))])
lines = re.findall(r"(?m)^(?:    |\$ )?(macrig (?:init|run|shell|ladder|report|verify|gate|reproduce|bisect|doctor|gc|image|volume|pack|host|project|screen)\b.*)", pages.replace("\\\n", ""))
write(HERE / "commands.txt", "".join(f"{line}\n" for line in dict.fromkeys(lines)))

# Profiles and contracts: the shipped ones, those that init writes, and the keys that 0.1.0 lacked.

shutil.copytree(HERE / "project", PROJECT)
os.chdir(PROJECT)
shutil.copytree(SOURCE / "vm-images", "shipped/vm-images")
shutil.copytree(SOURCE / "reports", "shipped/contracts")
(WORK / "new").mkdir()
run("macrig init", cwd=WORK / "new")
shutil.copy(next((WORK / "new").rglob("contract.toml")), "shipped/contracts/init.toml")
write("vm-images/new-keys.toml", """\
format = 1
disks = [{ folder = "..", cdrom = false, free = 8 }]
machine = { program = "qemu-system-ppc", key_seconds = 0.01, kernel = "../test_short.py", initrd = "../test_short.py", append = "quiet" }
wire = { toolchain = false }
worker = { probe = "serial", pattern = "ready", send = "again", still_seconds = 2 }
shutdown = { route = "menu" }
""")
alone = [path for path in sorted(Path().rglob("vm-images/*.toml")) if "extends =" not in path.read_text()]
save("settings.json", {f"project/{path}": asdict(load_profile(str(path), PROJECT).settings) for path in alone})

run(f"openssl genpkey -algorithm ed25519 -out {WORK}/signer.pem")
run(f"openssl pkey -in {WORK}/signer.pem -pubout -out signer.pub")
# A hundred years, so that the verdicts do not change with the date.
top = 'format = 1\nlevel = "reference"\nmax_age_days = 36500\nseparate_repositories = false\n'
goal = '\n[[goal]]\nname = "{0}"\nrungs = ["{0}"]\nneeds_build = false\n'.format
for name in ("passing", "night", "short"):
    tests = re.findall(r"def (test_\w+)", Path(f"test_{name}.py").read_text())
    write(f"contracts/{name}.toml", top + "".join(map(goal, tests)))

# Runs at a clean commit.

write(".gitignore", "runs/\n")
run("git init -q")
run("git add -A")
run("git -c user.name=user -c user.email=user@example.org commit -qm Tests")
run(f"pytest test_passing.py --macrig-sign-key={WORK}/signer.pem --macrig-out=runs/signed")
run("pytest test_night.py --macrig-out=runs/failed", status=1)
run("pytest test_short.py -k one --macrig-out=runs/passed")
run("pytest test_short.py --macrig-out=runs/killed", status=-9)
shutil.rmtree(".git")
os.remove(".gitignore")
shutil.copytree(PROJECT, HERE / "project", dirs_exist_ok=True)

# What commands answered. Each runs in a fresh copy of the project.

questions = [
    "verify runs/signed --signer signer.pub",
    "verify runs/passed --signer signer.pub",
    *(f"{command} runs/{name}" for command in ("verify", "report") for name in ("signed", "passed", "failed", "killed")),
    "gate runs/signed --contract contracts/passing.toml --signer signer.pub",
    "gate runs/failed --contract contracts/night.toml",
    "gate runs/killed --contract contracts/short.toml",
]
answers = []
for question in questions:
    copy = shutil.copytree(HERE / "project", WORK / "asked")
    done = run(f"macrig {question} --json", status=None, cwd=copy)
    answers.append({"command": f"{question} --json", "status": done.returncode, "json": json.loads(done.stdout)})
    shutil.rmtree(copy)
save("answers.json", answers)
