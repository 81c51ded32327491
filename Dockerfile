FROM node:24-bookworm-slim AS build
WORKDIR /src
COPY . .
RUN npm pack --pack-destination /tmp

FROM node:24-bookworm-slim
# Bubblewrap confines agents' commands, in a container that may make namespaces. Git makes tasks' checkouts.
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap ca-certificates git \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /tmp/muster-gateway-*.tgz /packed/
RUN npm install --global --ignore-scripts /packed/muster-gateway-*.tgz \
  && npm cache clean --force \
  && install -d -o node -g node -m 700 /var/lib/muster /var/lib/muster/workspaces
USER node
WORKDIR /home/node
ENV MUSTER_HOME=/var/lib/muster MUSTER_HOST=0.0.0.0 MUSTER_PORT=18789
VOLUME /var/lib/muster
EXPOSE 18789
HEALTHCHECK --interval=10s --start-period=30s \
  CMD node -e "fetch('http://127.0.0.1:' + process.env.MUSTER_PORT + '/readyz').then((r) => process.exit(r.ok ? 0 : 1))"
CMD ["muster", "gateway", "run"]
