"""PyTorch's own exception types with the messages that a GPU would have given them."""

import torch


def out_of_memory():
    return torch.OutOfMemoryError(
        "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.10 GiB "
        "of which 1.20 GiB is free."
    )


def cuda_error(message, code=None):
    error = torch.AcceleratorError(f"CUDA error: {message}")
    if code is not None:
        error.error_code = code
    return error


def raised_by(function):
    try:
        function()
    except Exception as error:
        return error
    raise AssertionError("it did not raise")
