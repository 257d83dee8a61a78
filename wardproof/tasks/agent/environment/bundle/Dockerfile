# Any image with Python 3.11 or later as python3.
ARG BASE=python:3.12-slim
FROM ${BASE}
WORKDIR /app
COPY . .
# For a build with no network, fill packages/ with this same pip command first.
RUN [ -d packages ] || python3 -m pip install --no-cache-dir --target packages -r requirements.txt
ENV PYTHONPATH=/app/packages
USER 65532:65532
EXPOSE 8000
CMD ["python3", "server.py", "--host", "0.0.0.0"]
