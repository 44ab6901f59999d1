# From the repository's root:  docker build --platform linux/amd64 -f docker/Dockerfile -t adpu .
# torch's wheels bring their own CUDA libraries, so a plain Debian base serves a GPU too.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/adpu
ENV PATH=/opt/adpu/bin:$PATH PIP_NO_CACHE_DIR=1

# cu126 runs on driver 525 or later, and on cards from the P100 to the H100. cu130 adds later cards,
# but needs driver 580 and drops the P100 and V100. cpu makes a smaller image.
# cu126 wheels end with torch 2.15: when constraints.txt moves past it, make cu130 the default.
ARG CUDA=cu126
ARG TORCH_INDEX=https://download.pytorch.org/whl/${CUDA}
COPY constraints.txt pyproject.toml README.md LICENSE /src/
# The pinned CUDA libraries are those of PyPI's torch; each build of torch names its own. PyTorch's
# index may lack the pinned versions of the other dependencies, so they come from the usual one.
RUN sed -i -E '/^(nvidia-|cuda-|triton)/d' /src/constraints.txt \
    && pip install -c /src/constraints.txt --no-deps --index-url "$TORCH_INDEX" torch torchvision \
    && pip install -c /src/constraints.txt torch torchvision
COPY adpu /src/adpu
COPY apps /src/apps
RUN pip install -c /src/constraints.txt /src && rm -rf /src/build

ENV HF_HUB_CACHE=/opt/weights
RUN weights=$(python -c "import huggingface_hub as hub; print(hub.hf_hub_download('timm/resnet18.a1_in1k', 'model.safetensors'))") \
    && echo "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612  $weights" | sha256sum --check \
    && chmod -R a+rX /opt/weights \
    && install -d -m 1777 /work

# Any UID works: it needs no entry in /etc/passwd, and writes only to /work and /tmp.
ENV HF_HUB_OFFLINE=1 HOME=/tmp USER=adpu ADPU_CACHE_DIR=/work/cache
USER 10001
WORKDIR /work
COPY docker/check.sh /opt/adpu/bin/adpu-check
RUN --network=none sh /opt/adpu/bin/adpu-check --device cpu
ENTRYPOINT ["adpu"]
CMD ["--help"]
