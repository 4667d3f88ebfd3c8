FROM python:3.11-slim AS server
RUN apt-get update \
    && apt-get install -y --no-install-recommends git openssh-client \
    && rm -rf /var/lib/apt/lists/*
COPY . /src
RUN pip install --no-cache-dir -c /src/constraints.txt '/src[server]' && rm -rf /src
RUN useradd --create-home mutascope && install -d -o mutascope -m 700 /var/lib/secret-key
USER mutascope
WORKDIR /home/mutascope
CMD ["mutascope", "serve", "--host", "0.0.0.0"]

# The worker is root, so that it can give each project a user. Landlock, which Docker allows, does the rest.
FROM server AS worker
USER root
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --no-create-home tests
# What pip installs for the projects that have no setup command.
ARG TEST_PACKAGES="torch==2.13.0 numpy pytest"
RUN python -m venv /opt/tests && /opt/tests/bin/pip install --no-cache-dir $TEST_PACKAGES
WORKDIR /
CMD ["mutascope", "worker", "--run-as", "tests", "--python", "/opt/tests/bin/python", "--folder", "/var/lib/mutascope"]
