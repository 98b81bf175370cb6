schema: 1
rules:
  - id: python.exception
    cause: app.exception
    strength: generic
    anchors: ["Error: ", "Exception: "]
    pattern: '^(?<type>(?:\w+\.)*[A-Z]\w*(?:Error|Exception)): (?<message>.*)'
    summary: "{type}: {message}"
    example: "KeyError: 'input_ids'"
