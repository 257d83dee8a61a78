spec_version: 1
name: wardproof-sepsis
version: 1.0.0
description: Order labs and suggest treatment, hour by hour, in synthetic ICU stays.
type: space
runtime: starlette
app: server:app
port: 8000
tasks: [easy, medium, hard]
validation:
  reward:
    range: [-4.0, 4.0]
    floor_margin: 0.1
  resources:
    cpu: 1.0
    memory_mb: 512
    disk_mb: 256
    episode_timeout_s: 60.0
  capabilities:
    verifier:
      kind: reward_channel
  types:
    tags: [healthcare, sepsis, synthetic]
