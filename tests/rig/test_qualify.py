"""Proving that a machine is up, and is the one expected."""

import pytest


@pytest.mark.parametrize("probe", ["screen", "function"])
@pytest.mark.long
def test_the_other_worker_probes(user, vm, probe):
    user.write(
        "vm-images/probe.py",
        "def is_up(vm):\n    return vm.serial.expect('guest: (\\\\w+)')[1] == 'nonesuch'",
    )
    worker = {"screen": 'image = "desk.png"', "function": 'function = "probe.py:is_up"'}[probe]
    machine = 'machine = { type = "mac99,via=pmu,graphics=off", memory = 256 }'
    head = f'format = 1\n{machine}\ndisks = [{{ builtin = "reference" }}]'
    user.write("vm-images/probed.toml", f'{head}\n[wire]\n[worker]\nprobe = "{probe}"\n{worker}')
    vm.screen.capture().save(user.path / "vm-images/desk.png")
    result = user.tests("def test_it(vm): pass").pytest("--macrig-image=probed", "--macrig-cold")
    assert result.cause == {"screen": (None, None), "function": ("qualify", "no-worker")}[probe], result.text


def test_a_worker_with_another_policy_is_refused(user):
    user.profile("strict", 'worker.policy_digest = "328e2ef0"')
    result = user.tests("def test_it(vm): pass").pytest("--macrig-image=strict", "--macrig-cold")
    assert result.refused(1, "the profile expects '328e2ef0'").cause == ("qualify", "wrong-worker")
