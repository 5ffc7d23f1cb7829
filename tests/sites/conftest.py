import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from scfe_sites.training.differential_privacy.noise_schedule import Pace
from scfe_sites.training.fedavg import first_net
from scfe_sites.training.local_step import train_alone
from scfe_sites.training.networks import Classifier, encode
from scfe_sites.training.objectives import objective
from tests.support.sites import SCHEMA, rows


@pytest.fixture(scope="package", autouse=True)
def _one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def model():
    data, goal = rows(2000), objective(SCHEMA, "model", None)
    start, inputs = first_net(SCHEMA, "model", 0), encode(SCHEMA, data.values)
    net = train_alone(start, inputs, data.labels, goal, Pace(200, 128, 0.01), np.random.default_rng(0))
    return Classifier(SCHEMA, net)
