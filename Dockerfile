# Kennel on the CPU.
#
#   docker build -t kennel .
#   docker run -p 8008:8008 -v kennel:/data kennel
FROM debian:bookworm-slim AS build
WORKDIR /src
COPY scripts/packages scripts/packages.list scripts/
RUN scripts/packages install build
COPY . .
# The engine's folder is a link into the cache, so its files are copied out.
RUN make -j"$(nproc)" KENNEL_ENGINE=cpu CFLAGS=-O2 \
    && mkdir -p /opt/kennel/engine/lib \
    && cp -r build/bin build/share /opt/kennel \
    && cp -P build/engine/lib/* /opt/kennel/engine/lib

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl libcjson1 libcurl4 libgomp1 libmicrohttpd12 libsodium23 libsqlite3-0 \
        git libarchive13 openssh-client libssl3 libstdc++6 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --home-dir /data kennel \
    && install -d -o kennel -g kennel -m 0700 /data
COPY --from=build /opt/kennel /opt/kennel
ENV PATH=/opt/kennel/bin:$PATH KENNEL_DATA=/data KENNEL_HOST=0.0.0.0
USER 1000
VOLUME /data
WORKDIR /data
EXPOSE 8008
# The loopback address in server.json holds whatever the port, sub-path and TLS settings are.
HEALTHCHECK CMD curl --fail --silent --noproxy '*' \
    "$(grep '"local_url"' "$KENNEL_DATA/run/server.json" | cut -d'"' -f4)/health" || exit 1
# The watchdog reaps orphans and passes signals on, so no init is needed.
ENTRYPOINT ["kennel"]
CMD ["serve"]
