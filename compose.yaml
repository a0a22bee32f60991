# `docker compose up -d`, then open the link in `docker compose logs`. See docs/install.md.
services:
  panicle:
    build: .
    ports:
      # Only this machine can connect. For anyone else, put a proxy with HTTPS in front.
      - "127.0.0.1:8080:8080"
    # Any PANICLE_ setting can go in this file.
    env_file:
      - path: .env
        required: false
    volumes:
      - data:/var/lib/panicle
    # PostgreSQL's parallel queries need more than Docker's 64 MB.
    shm_size: 256mb
    # Time for the last requests, and then for PostgreSQL.
    stop_grace_period: 2m
    restart: unless-stopped

volumes:
  data:
