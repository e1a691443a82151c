import torch

from unlensed.reconstruction.networks.metadata import Architecture
from unlensed.reconstruction.networks.weights import build
from unlensed.reconstruction.training.ahead import simulated_ahead, spare_processes, step_rng
from unlensed.reconstruction.training.varied import VariedSimulations


def test_another_process_simulates_the_same_batches(recwarn):  # Python 3.12 warns of fork
    data, network, cpu = VariedSimulations(), build(Architecture(stages=1)), torch.device("cpu")
    ahead = [loss(network, cpu) for loss in simulated_ahead(data, 1, 7, range(3, 5), 1)]
    here = [data.loss(network, 1, step_rng(7, step), cpu) for step in (3, 4)]
    torch.testing.assert_close(ahead, here)
    assert ahead[0] != ahead[1]


def test_training_on_the_cpu_keeps_its_cores():
    assert spare_processes(torch.device("cpu")) == 0
