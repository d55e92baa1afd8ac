import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from graphten import GraphTEN
from tests.graphten.training import two_processes
from tests.helpers import python, write_photos

LOOPBACK = {**os.environ, "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def torchrun(port):
    address = ("--master-addr", "127.0.0.1", "--master-port", port)
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node", 2, *address)
    return lambda *args: python(*launcher, *args, env=LOOPBACK)


@pytest.fixture
def uneven(tmp_path):
    """Neither the 9 training nor the 3 validation photos divide by two."""
    return write_photos(tmp_path / "photos", range(4))


def test_two_processes_score_as_one(torchrun, uneven, tmp_path):
    alone = two_processes.work(uneven, tmp_path / "alone")
    result = torchrun(two_processes.__file__, uneven, tmp_path)
    assert result.returncode == 0, result.stderr
    assert (alone["trained_on"], alone["validation"]["val_photos"]) == (9, 3)
    for rank in (0, 1):
        shared = json.loads((tmp_path / f"{rank}.json").read_text())
        for key in ("estimate", "labels", "trained_on"):
            assert shared[key] == alone[key]
        for key in ("probabilities", "validation"):
            assert shared[key] == pytest.approx(alone[key], abs=5e-3)


def test_finetune_under_torchrun_writes_and_prints_once(torchrun, uneven, tmp_path):
    network = ("--backbone", "resnet18.a1_in1k", "--image-size", 64, "--device", "cpu")
    training = ("--finetune", "--epochs", 2, "--format", "json")
    result = torchrun("-m", "graphten", "fit", uneven, "--out", tmp_path / "m", *network, *training)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["epochs"] == 2
    assert result.stderr.count("Saved the model") == 1
    assert GraphTEN.from_pretrained(tmp_path / "m").config.training.epochs == 2


def test_features_under_slurm_on_two_machines(model, checkpoint, uneven, tmp_path, port):
    (uneven / "grass" / "broken.png").touch()
    job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "SLURM_LOCALID": "0"}
    job["SLURM_NTASKS_PER_NODE"] = "1"
    job |= dict.fromkeys(("SLURM_NTASKS", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_NODES"), "2")
    command = [sys.executable, "-m", "graphten", "features", uneven, "--model", checkpoint]
    command += ["--device", "cpu", "--precision", "fp32", "--out"]
    tasks = [
        subprocess.Popen(
            [*command, tmp_path / f"{rank}.npz"],
            env=LOOPBACK | job | {"SLURM_PROCID": rank, "SLURM_NODEID": rank},
        )
        for rank in "01"
    ]
    try:
        assert [task.wait(120) for task in tasks] == [1, 1]
    finally:
        for task in tasks:
            task.kill()
    assert not (tmp_path / "1.npz").exists()
    paths = sorted(map(str, uneven.glob("*/0*")))
    stored = np.load(tmp_path / "0.npz")
    assert list(stored["paths"]) == paths
    np.testing.assert_allclose(stored["features"], model.embed(paths, precision="fp32"), atol=1e-3)
