# Lets the gateways confine agents' commands, which then need no approval:
#   docker compose -f docker-compose.yml -f docker-compose.confined.yml up --build
# Confinement makes namespaces, so this lifts Docker's own filters from the gateway's container.
x-gateway: &gateway
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]

services:
  gateway: *gateway
  gateway-2: *gateway
