schema: 1
rules:
  - id: site.quota
    cause: host.disk-full
    strength: decisive
    sticky: false
    candidates: [host.io, host.limit]
    anchors: ["over quota", "EQUOT"]
    pattern: 'volume (?<name>\S+)(?: on (?<host>\w+), rank (?<rank>\d+))?'
    unless: retrying
    within: '(?<layer>schema)'
    summary: ["{name} on {host} is full", "{{full}}"]
    advice: Clear {name}.
    example: "schema\nvolume a on b, rank 3 is over quota"
