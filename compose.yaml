# echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env && docker compose up --build
# Any BANZUKE_ variable may go in .env too: see docs/operations.md.
name: banzuke

x-banzuke: &banzuke
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgresql://banzuke:${POSTGRES_PASSWORD:?put a password of letters and digits in .env}@postgres/banzuke
    REDIS_URL: redis://redis:6379/0
  # The home holds only the generated secret key, which all nodes must share.
  volumes: ["home:/data"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  web:
    <<: *banzuke
    command: [banzuke, serve, --role, web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      start_period: 30s

  worker:
    <<: *banzuke
    command: [banzuke, serve, --role, worker]

  beat:
    <<: *banzuke
    command: [banzuke, serve, --role, beat]

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: banzuke
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a password of letters and digits in .env}
    # The image refuses to start on another major version's data: CHANGELOG.md has the upgrade step.
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, banzuke]
      interval: 2s
      retries: 30

  # No volume: rankings load again from PostgreSQL.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory-policy, noeviction, --lazyfree-lazy-expire, "yes"]

volumes:
  home:
  postgres:
