# PostgreSQL, a web process and two runners. See docs/admins/deploy.md.
name: reviewhub

x-hub: &hub
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  # Every setting in deploy/.env reaches the hub, except those that are fixed below.
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgres://reviewhub:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/reviewhub
    REVIEWHUB_URL: ${REVIEWHUB_URL:-http://127.0.0.1:8000}
    REVIEWHUB_AGENTS: /agents
    REVIEWHUB_HOME: /data
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
  volumes:
    - data:/data
    - ../agents:/agents:ro
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: reviewhub
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, reviewhub]
      interval: 2s
      retries: 30

  migrate:
    <<: *hub
    command: [reviewhub, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *hub
    # Published on loopback alone, so only a proxy on this machine can set the forwarded headers.
    command: [daphne, -v, "0", --proxy-headers, -b, 0.0.0.0, -p, "8000", "reviewhub.asgi:application"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s

  runner:
    <<: *hub
    command: [reviewhub, runner]
    stop_grace_period: 90s
    deploy:
      replicas: 2

volumes:
  data:
  postgres:
