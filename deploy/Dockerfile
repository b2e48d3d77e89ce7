# From the repository's root: docker build --file deploy/Dockerfile --tag rulestream .
FROM rust:1-slim-bookworm AS rust

FROM python:3.11-bookworm AS native
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV PATH=/usr/local/cargo/bin:$PATH RUSTUP_HOME=/usr/local/rustup
COPY native /native
RUN pip wheel --no-cache-dir --wheel-dir /wheels /native

FROM python:3.11-slim AS build
# "all", or a list such as "mart". `run` and `alert` need none.
ARG EXTRAS=all
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
COPY --from=native /wheels /wheels
RUN python -m venv /opt/rulestream \
 && /opt/rulestream/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}" /wheels/*

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp rulestream
COPY --from=build /opt/rulestream /opt/rulestream
ENV PATH=/opt/rulestream/bin:$PATH
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /tmp
EXPOSE 9464 8080
ENTRYPOINT ["rulestream"]
CMD ["--help"]
