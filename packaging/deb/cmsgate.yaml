# After a change: systemctl reload cmsgate
# The port is the one in cmsgate.socket. Behind a proxy, change it there and here, and remove `tls`.
listen: ":443"
tls: {domain: "${CMSGATE_DOMAIN}"}
data_dir: /var/lib/cmsgate
env_file: cmsgate.env
backup: {every: 24h}

sources:
  blog: {type: willo, secrets: ["${WILLO_SECRET}"]}
  # site: {type: agility, secrets: ["${AGILITY_SECRET}"]}

destinations:
  # automations: {type: webhook, url: "${HOOK_URL}"}
