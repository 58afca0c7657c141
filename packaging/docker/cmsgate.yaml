# The config that docker-compose.yml mounts into the gateway and the workers.
# Its variables come from docker-compose.yml and from .env beside it.
listen: ${CMSGATE_LISTEN}
data_dir: ${CMSGATE_DATA_DIR}
admin:
  listen: ${CMSGATE_ADMIN_LISTEN}
  token: ${CMSGATE_ADMIN_TOKEN:-}
queue:
  redis: ${REDIS_URL}
backup: {every: 24h}

sources:
  blog: {type: willo, secrets: ["${WILLO_SECRET}"]}
  # site: {type: agility, secrets: ["${AGILITY_SECRET}"]}

destinations:
  automations: {type: webhook, url: "${HOOK_URL}", secret: "${HOOK_SECRET:-}"}
  # search: {type: meilisearch, url: "${MEILI_URL}", api_key: "${MEILI_KEY}", index: site, match: {sources: [blog]}}
