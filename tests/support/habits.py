"""The reference guest without NOW, with some of its habits."""

import os

import macrig


def with_habits(user, habits, settings=""):
    """Write a profile with these habits, and return its name."""
    chosen = ",".join(["no-now", *habits.split()])
    return user.profile("odd", f'machine.prom_env.macrig-habits = "{chosen}"\n{settings}', "reference-plain")


def open_with_habits(user, habits, settings=""):
    return macrig.open_vm(with_habits(user, habits, settings), root=user.path, out=user.out, cold=True)


def without_ocr(user):
    """Make each library of the extra `ocr` fail to import in the processes that `user` starts."""
    for name in ("numpy", "onnxruntime", "cv2", "rapidocr"):
        user.write(f"../no-ocr/{name}.py", f"raise ModuleNotFoundError('No module named {name}')")
    # The mutant runner's copy of macrig is found through this variable too.
    paths = filter(None, [str(user.path.parent / "no-ocr"), os.environ.get("PYTHONPATH")])
    user.environment |= {"PYTHONPATH": os.pathsep.join(paths)}
