FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /opt/panicle

FROM debian:trixie-slim
# PostgreSQL's major version is named, because a volume opens only with the one that made it.
# panicle makes its own database, so the package's is turned off. tini reaps git's orphans.
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/panicle.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates curl git openssh-client postgresql-17 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home panicle \
    && install -d -m 700 -o panicle -g panicle /var/lib/panicle
COPY --from=build /opt/panicle/bin/panicle /usr/local/bin/panicle

USER 10001:10001
ENV PANICLE_DATA_DIR=/var/lib/panicle PANICLE_LISTEN=0.0.0.0:8080
VOLUME /var/lib/panicle
EXPOSE 8080
HEALTHCHECK --start-period=60s CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["tini", "--", "panicle"]
CMD ["serve"]
