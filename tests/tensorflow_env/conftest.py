"""These tests need TensorFlow: run them with the Python in $FIRSTFAULT_ENVS/tensorflow."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def _two_cpus():
    """For the distributed test. It must be set before TensorFlow runs anything."""
    tf = pytest.importorskip("tensorflow")
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
