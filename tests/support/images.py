"""Adding an image as a user does."""

import hashlib
import json


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def add(user, disk, *flags):
    return user.macrig("image", "add", "mine", disk, "--like", "reference", *flags)


def failing(result):
    return {check["name"]: check for check in json.loads(result.out)["checks"] if not check["ok"]}
