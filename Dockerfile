# docker build -t kennel .                      for the CPU
# docker build -t kennel:cuda --target cuda .   for NVIDIA GPUs, and the CPU where there is none
# docker build -t kennel:vllm --target vllm .   the same with vLLM, on its makers' image
# docker run -p 8008:8008 -v kennel:/data [--gpus all] IMAGE
ARG BASE=debian:bookworm-slim
ARG VLLM_IMAGE=vllm/vllm-openai:v0.32.0

FROM ${BASE} AS source
WORKDIR /src
COPY scripts/packages scripts/packages.list scripts/
RUN scripts/packages install build
COPY . .

FROM source AS build-cpu
RUN make -j"$(nproc)" install KENNEL_ENGINE=cpu CFLAGS=-O2 PREFIX=/opt/kennel/cpu \
    && scripts/system-libraries /opt/kennel/cpu/lib/kennel >/system-libraries

FROM source AS cuda-stub
# A build has no driver: conda is told of one, and the linker gets the Toolkit's stub of its library.
ARG CONDA_OVERRIDE_CUDA=12.9
RUN scripts/conda create --yes --quiet --prefix /stub --override-channels --channel conda-forge \
        "cuda-driver-dev=${CONDA_OVERRIDE_CUDA}" \
    && cp /stub/targets/*/lib/stubs/libcuda.so /usr/local/lib/libcuda.so.1 \
    && ldconfig

FROM cuda-stub AS build-cuda
ARG CONDA_OVERRIDE_CUDA=12.9
RUN make -j"$(nproc)" install KENNEL_ENGINE=cuda CFLAGS=-O2 PREFIX=/opt/kennel/cuda

FROM ${BASE} AS runtime
COPY --from=build-cpu /system-libraries /tmp/
# git and ssh fetch sources, ctags indexes them, and curl is the health check's.
# git's package brings 45 MB of Perl libraries, for commands that Kennel does not use.
RUN apt-get update \
    && cut -s -d' ' -f2 /tmp/system-libraries >/tmp/packages \
    && xargs -a /tmp/packages apt-get install -y --no-install-recommends ca-certificates curl git openssh-client \
        universal-ctags \
    && rm -rf /var/lib/apt/lists/* /tmp/* /usr/share/perl /usr/lib/*/perl /usr/lib/*/libperl.so.* \
    && useradd --uid 1000 --home-dir /data kennel \
    && install -d -o kennel -g kennel -m 0700 /data
COPY --from=build-cpu /opt/kennel /opt/kennel
COPY deploy/docker/health /opt/kennel/bin/
ENV PATH=/opt/kennel/bin:/opt/kennel/cpu/bin:/usr/local/bin:/usr/bin:/bin \
    KENNEL_DATA=/data KENNEL_HOST=0.0.0.0 container=oci
USER 1000:1000
VOLUME /data
WORKDIR /data
EXPOSE 8008
HEALTHCHECK --start-period=30s CMD ["/opt/kennel/bin/health"]
# The watchdog reaps orphans and passes signals on, so no init is needed.
ENTRYPOINT ["kennel"]
CMD ["serve"]

FROM runtime AS cuda
COPY --from=build-cuda /opt/kennel /opt/kennel
COPY deploy/docker/kennel /opt/kennel/bin/
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

# That image is Ubuntu's, so Kennel is built against its libraries. It needs a GPU, so one engine will do.
FROM ${VLLM_IMAGE} AS build-vllm
WORKDIR /src
COPY scripts/packages scripts/packages.list scripts/
RUN scripts/packages install build
COPY . .
ARG CONDA_OVERRIDE_CUDA=12.9
COPY --from=cuda-stub /usr/local/lib/libcuda.so.1 /usr/local/lib/
RUN ldconfig \
    && make -j"$(nproc)" install KENNEL_ENGINE=cuda CFLAGS=-O2 PREFIX=/opt/kennel/cuda \
    && scripts/system-libraries /opt/kennel/cuda/lib/kennel >/system-libraries

FROM ${VLLM_IMAGE} AS vllm
COPY --from=build-vllm /system-libraries /tmp/
RUN apt-get update \
    && cut -s -d' ' -f2 /tmp/system-libraries >/tmp/packages \
    && xargs -a /tmp/packages apt-get install -y --no-install-recommends ca-certificates curl git openssh-client \
        universal-ctags \
    && rm -rf /var/lib/apt/lists/* /tmp/* \
    && useradd --non-unique --uid 1000 --home-dir /data kennel \
    && install -d -o 1000 -g 1000 -m 0700 /data \
    && install -d /opt/kennel/bin \
    && ln -s "$(command -v vllm)" /opt/kennel/bin/vllm
COPY --from=build-vllm /opt/kennel /opt/kennel
COPY deploy/docker/health /opt/kennel/bin/
ENV PATH=/opt/kennel/cuda/bin:${PATH} HOME=/data \
    KENNEL_DATA=/data KENNEL_HOST=0.0.0.0 KENNEL_VLLM=/opt/kennel/bin/vllm container=oci
USER 1000:1000
VOLUME /data
WORKDIR /data
EXPOSE 8008
HEALTHCHECK --start-period=30s CMD ["/opt/kennel/bin/health"]
ENTRYPOINT ["kennel"]
CMD ["serve"]

FROM runtime AS cpu
