"""The reference guest without NOW, with some of its habits."""

import macrig


def with_habits(user, habits, settings=""):
    """Write a profile with these habits, and return its name."""
    chosen = ",".join(["no-now", *habits.split()])
    return user.profile("odd", f'machine.prom_env.macrig-habits = "{chosen}"\n{settings}', "reference-plain")


def open_with_habits(user, habits, settings=""):
    return macrig.open_vm(with_habits(user, habits, settings), root=user.path, out=user.out, cold=True)
