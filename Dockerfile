FROM python:3.14-slim-trixie

# "[scoring]" adds torch, which only model workers need.
ARG EXTRAS=""
# PyPI's torch brings CUDA with it. An index of CPU builds, named here, makes a much smaller image.
ARG PIP_EXTRA_INDEX_URL=""

# The GPU's fast paths compile their kernel launchers when a model loads.
RUN if [ -n "$EXTRAS" ]; then \
      apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*; \
    fi

RUN --mount=type=bind,target=/source --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/goldpack \
    && /opt/goldpack/bin/pip install --constraint /source/requirements.lock "/source${EXTRAS}"

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home goldpack && install -d -o goldpack -g goldpack /models

ENV PATH=/opt/goldpack/bin:$PATH HF_HOME=/models PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/goldpack
EXPOSE 8000
CMD ["goldpack", "web", "--host", "0.0.0.0"]
