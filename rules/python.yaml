# Errors that no other rule knows.
schema: 1
rules:
  - id: python.missing-module
    cause: app.exception
    strength: generic
    anchors: "No module named"
    pattern: '(?:^\W*(?:ModuleNotFound|Import)Error|python[\d.]*): No module named ''?(?<module>[\w.]+)'
    summary: "the module {module} is not installed"
    advice: "Install it in the environment that the job runs in, on every node. A batch script does not inherit an activated environment everywhere."
    example: "ModuleNotFoundError: No module named 'flash_attn'"

  - id: python.exception
    cause: app.exception
    strength: generic
    anchors: ["Error: ", "Exception: ", "AssertionError", "NotImplementedError", "StopIteration"]
    pattern: '^\s{0,2}(?<type>(?:\w+\.)*(?:[A-Z]\w*Error|(?:[A-Z]\w*)?Exception|StopIteration))(?:: (?<message>.*\S)|:?\s*$)'
    unless: 'ChildFailedError|ProcessExitedException|ProcessRaisedException|CalledProcessError'
    summary: ["{type}: {message}", "{type}"]
    example: ["KeyError: 'input_ids'", "AssertionError"]

  - id: native.check-failed
    cause: app.crash
    strength: vague
    event: crash
    anchors: ["Check failed: ", "what():  "]
    pattern: '(?:\] (?=Check failed)|what\(\):  )(?<message>.+)'
    summary: "a native library gave up: {message}"
    example: "F tensorflow/core/framework/tensor.cc:680] Check failed: IsAligned()"
