# The viewer, over TLS. See docs/it/README.md. It is given no Docker socket, and must never be.
services:
  viewer:
    # build-image.sh makes it. Compose 1 ignores pull_policy, so the name points at no registry.
    image: localhost/wardproof-viewer
    pull_policy: never
    command:
      - --host=0.0.0.0
      - --port=8443
      - --url=${WARDPROOF_URL:?give the address that users type}
      - --tls-cert=/tls/cert.pem
      - --tls-key=/tls/key.pem
    ports:
      - ${WARDPROOF_LISTEN:-127.0.0.1:8443}:8443
    user: ${WARDPROOF_USER:?give the uid and gid that own the workspace}
    environment:
      WARDPROOF_WORKSPACE: /workspace
      WARDPROOF_KEYS: /keys
    volumes:
      - type: bind
        source: ${WARDPROOF_WORKSPACE:?give the full path of the workspace}
        target: /workspace
      - type: bind
        source: ${WARDPROOF_KEYS:?give the full path of the folder of keys}
        target: /keys
      - type: bind
        source: ${WARDPROOF_TLS:?give the full path of the folder with cert.pem and key.pem}
        target: /tls
        read_only: true
    read_only: true
    tmpfs:
      - /tmp:mode=1777
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    pids_limit: 1024
    ulimits:
      core: 0 # a dump would hold patients' data
    restart: unless-stopped
    logging:
      driver: local
