"""A GradientTape loop with three layers of defence: see it coming, classify, retry.

It runs with or without a GPU. Its data has one read that fails and one batch with a NaN.
"""

from __future__ import annotations

import functools
import sys

import numpy as np
import tensorflow as tf

import firstfault
from firstfault import gpu_monitor
from firstfault.tensorflow import Gate

STEPS = 60
flaky_steps = {10}


def read_batch(step: int) -> tuple[np.ndarray, np.ndarray]:
    if step in flaky_steps:
        flaky_steps.remove(step)
        raise tf.errors.UnavailableError(None, None, "the storage server is busy")
    x = np.random.default_rng(step).normal(size=(32, 8)).astype("float32")
    if step == 20:
        x[3, 0] = np.nan
    return x, x.sum(axis=1, keepdims=True)


def main() -> int:
    model = tf.keras.Sequential([tf.keras.Input((8,)), tf.keras.layers.Dense(1)])
    optimizer = tf.keras.optimizers.SGD(0.05)
    gate = Gate(optimizer)

    @gate.guard
    @tf.function(jit_compile=True)
    def train_step(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - y))
        gradients = tape.gradient(loss, model.trainable_variables)
        gate.apply_gradients(loss, gradients, model.trainable_variables)
        return loss

    gpu_monitor.start_monitoring(threshold_utilization=None, threshold_temperature=85)
    for step in range(STEPS):
        try:
            # 1. See it coming. This raises GPUError once a GPU has failed.
            if gpu_monitor.get_status()["temperature"] > 85:
                gpu_monitor.wait_until_cool()
            # 2. Retry only what can succeed.
            batch = firstfault.retry_operation(
                functools.partial(read_batch, step), initial_delay=0.1
            )
            loss = train_step(*batch)
        except firstfault.NonFiniteError as error:
            print(error)  # the weights are untouched, so this loop goes on to the next batch
        except (tf.errors.OpError, gpu_monitor.GPUError) as error:
            # 3. Classify. This logs a GPU error with its remedy, and raises any other.
            verdict = firstfault.handle_gpu_errors(error)
            print(f"stopping at step {step}: {verdict.cause} calls for '{verdict.action}'")
            return 1
    print(f"final loss {float(loss):.6f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
