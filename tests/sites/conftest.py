import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from scfe_sites.training.differential_privacy.noise_schedule import Pace
from scfe_sites.training.fedavg import train_alone
from scfe_sites.training.networks import Classifier
from tests.support.sites import SCHEMA, rows


@pytest.fixture(scope="package", autouse=True)
def _one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def model():
    net = train_alone(SCHEMA, "model", None, rows(2000), Pace(200, 128, 0.01), np.random.default_rng(0))
    return Classifier(SCHEMA, net)
