# A user's rule file with every key of schema 1. Every release must read it: never edit it.
schema: 1
rules:
  - id: site.drill
    role: ignore
    pattern: '^DRILL '
  - id: site.quota
    cause: host.disk-full
    role: cause
    strength: specific
    anchors: [is over its allocation, has no allocation]
    pattern: 'project (?<project>\w+) .* at step (?<step>\d+) on rank (?<rank>\d+)'
    unless: soft limit
    summary: ["project {project} is {{full}}", "a project is full"]
    advice: ["Run `storage-request {project}`."]
    example: "storaged: project vision is over its allocation at step 1 on rank 0"
  - id: site.lost-context
    cause: cuda.launch-failed
    strength: vague
    anchors: context was lost
    within: 'in launch_kernel'
    uncertain: true
    sticky: true
    candidates: [gpu.thermal, gpu.lost]
  - id: site.fan
    cause: gpu.thermal
    role: warning
    precondition: true
    anchors: fan has stopped
  - id: site.peer
    cause: collective.peer-lost
    role: symptom
    anchors: partner hung up
  - id: site.xid
    lookup: xid
    cause: gpu.lost
    anchors: "gpuwatch: code"
    pattern: 'code (?<xid>\d+)'
  - id: site.probe
    role: harmless
    anchors: "mount-probe:"
  - id: site.finished
    event: finished
    anchors: site epilog says well done
