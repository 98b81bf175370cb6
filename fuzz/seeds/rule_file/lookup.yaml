schema: 1
rules:
  - {id: a, role: ignore, pattern: '^#'}
  - {id: b, lookup: xid, anchors: "GPU Xid", pattern: 'Xid (?<xid>\d+)(?<detail>.*)', summary: "{meaning}", example: GPU Xid 79}
  - {id: c, lookup: cuda_error, event: crash, anchors: "status", pattern: 'status (?<cuda_error>\w+)', example: status 700}
