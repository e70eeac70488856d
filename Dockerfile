# DuckDB's binaries are built for glibc, hence Debian.
FROM node:22.22.0-bookworm-slim AS base

FROM base AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/build.js scripts/
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM base
COPY package.json lakejoin.schema.json LICENSE /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/lakejoin && install -d -o node -g node /var/lib/lakejoin
USER node
WORKDIR /var/lib/lakejoin
EXPOSE 9464
HEALTHCHECK --interval=10s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:9464/healthz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["lakejoin"]
CMD ["run"]
