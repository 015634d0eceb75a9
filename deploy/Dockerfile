# From the repository's root: docker build -f deploy/Dockerfile -t reviewhub .
FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/reviewhub
COPY requirements.txt requirements-dev.txt /source/
RUN /opt/reviewhub/bin/pip install --no-cache-dir -r /source/requirements.txt
COPY . /source
# The extras, at the versions that are tested. Add your agents' own packages here.
RUN /opt/reviewhub/bin/pip install --no-cache-dir -c /source/requirements-dev.txt "/source[langgraph,mcp]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/reviewhub /opt/reviewhub
RUN useradd --uid 10001 reviewhub && install -d -o reviewhub -m 700 /data
ENV PATH=/opt/reviewhub/bin:$PATH REVIEWHUB_HOME=/data PYTHONUNBUFFERED=1
USER reviewhub
WORKDIR /opt/reviewhub
VOLUME /data
EXPOSE 8000
CMD ["daphne", "-v", "0", "-b", "0.0.0.0", "-p", "8000", "reviewhub.asgi:application"]
