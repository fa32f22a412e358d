# A coordinator, three sites and an analyst, each on a network of its own. `docker compose up`
# runs one job and leaves the result in ./out. docs/deploy.md lists the variables.
# The scripts are inline so that neither the checkout's permissions nor its line ends matter.

x-container: &container
  image: clearradius-site:${IMAGE_TAG:-latest}
  pull_policy: never
  entrypoint: [sh, -euc]
  init: true
  user: ${RUN_AS:-10001}
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-health: &health
  interval: 2s
  start_period: 30m

x-site: &site
  <<: *container
  depends_on:
    coordinator: {condition: service_healthy}
  tmpfs: [/run/ready]
  healthcheck:
    <<: *health
    test: [CMD, test, -e, /run/ready/approved]
  command:
    - |
      set -- /table/*.table.toml
      [ -e "$$1" ] || set -- /table/*
      if [ $$# != 1 ] || [ ! -r "$$1" ]; then
        echo "The folder of $$SITE must hold one table that user $$(id -u) can read." >&2
        exit 1
      fi
      if [ -e /state/enrolled ]; then
        clearradius site table main "$$1"
      else
        joined=$$(clearradius site join "$$(cat /invite/text)" --table "$$1")
        fingerprint=$${joined#*Fingerprint: }
        echo "$${fingerprint%%[!0-9a-f]*}" > "/fingerprints/$$SITE/text"
        for partner in site-a site-b site-c; do
          until [ -s /fingerprints/$$partner/text ]; do sleep 0.2; done
          [ $$partner = "$$SITE" ] ||
            clearradius site pin $$partner $$(cat /fingerprints/$$partner/text)
        done
        clearradius site accept --analyst analyst --target site-a
        touch /state/enrolled
      fi
      clearradius site approve "Compose trial" --max-jobs 1000
      touch /run/ready/approved
      exec clearradius site serve

services:
  # Root, to open the new volumes to their one writer. Also writes the demo's tables.
  prepare:
    <<: *container
    pull_policy: build
    build:
      context: .
      target: site
      args: [BASE_IMAGE]
    user: "0"
    network_mode: none
    volumes:
      - invite-a:/handover/invite-a
      - invite-b:/handover/invite-b
      - invite-c:/handover/invite-c
      - invite-analyst:/handover/invite-analyst
      - fingerprint-a:/handover/fingerprint-a
      - fingerprint-b:/handover/fingerprint-b
      - fingerprint-c:/handover/fingerprint-c
      - demo-a:/demo/a
      - demo-b:/demo/b
      - demo-c:/demo/c
    command:
      - |
        chmod 1777 /handover/*
        [ -e /demo/c/demo.csv ] || python - <<END
        import pathlib, shutil
        from clearradius.demo.datasets import write_demo_tables
        for site, file in zip("abc", write_demo_tables(pathlib.Path("/tmp")).values()):
            shutil.move(file, f"/demo/{site}/demo.csv")
        END

  # Each invite goes to a volume that only its member shares. Fingerprints do not pass through here.
  coordinator:
    <<: *container
    image: clearradius-coordinator:${IMAGE_TAG:-latest}
    pull_policy: build
    build:
      context: .
      target: coordinator
      args: [BASE_IMAGE]
    depends_on:
      prepare: {condition: service_completed_successfully}
    networks: [link-a, link-b, link-c, link-analyst]
    sysctls: {net.ipv4.ip_forward: 0}
    volumes:
      - state-coordinator:/state
      - invite-a:/invites/site-a
      - invite-b:/invites/site-b
      - invite-c:/invites/site-c
      - invite-analyst:/invites/analyst
    healthcheck:
      <<: *health
      test:
        - CMD-SHELL
        - >-
          SSL_CERT_FILE=/state/coordinator/certificate.pem python -c
          "import urllib.request as web; web.urlopen('https://coordinator:8443/health/ready')"
    environment: {no_proxy: coordinator}
    command:
      - |
        [ -e /state/coordinator/coordinator.toml ] ||
          clearradius coordinator init --url https://coordinator:8443
        for name in site-a site-b site-c analyst; do
          [ -s /invites/$$name/text ] ||
            clearradius coordinator invite $$name --role $${name%-?} > /invites/$$name/text
        done
        exec clearradius coordinator serve

  site-a:
    <<: *site
    environment: {SITE: site-a, no_proxy: coordinator}
    networks: [link-a]
    volumes:
      - ${SITE_A:-demo-a}:/table:ro
      - state-a:/state
      - invite-a:/invite:ro
      - fingerprint-a:/fingerprints/site-a
      - fingerprint-b:/fingerprints/site-b:ro
      - fingerprint-c:/fingerprints/site-c:ro

  site-b:
    <<: *site
    environment: {SITE: site-b, no_proxy: coordinator}
    networks: [link-b]
    volumes:
      - ${SITE_B:-demo-b}:/table:ro
      - state-b:/state
      - invite-b:/invite:ro
      - fingerprint-a:/fingerprints/site-a:ro
      - fingerprint-b:/fingerprints/site-b
      - fingerprint-c:/fingerprints/site-c:ro

  site-c:
    <<: *site
    environment: {SITE: site-c, no_proxy: coordinator}
    networks: [link-c]
    volumes:
      - ${SITE_C:-demo-c}:/table:ro
      - state-c:/state
      - invite-c:/invite:ro
      - fingerprint-a:/fingerprints/site-a:ro
      - fingerprint-b:/fingerprints/site-b:ro
      - fingerprint-c:/fingerprints/site-c

  analyst:
    <<: *container
    depends_on:
      site-a: {condition: service_healthy}
      site-b: {condition: service_healthy}
      site-c: {condition: service_healthy}
    environment:
      JOB_OPTIONS: ${JOB_OPTIONS:---clusters 2}
      no_proxy: coordinator
    networks: [link-analyst]
    volumes:
      - state-analyst:/state
      - invite-analyst:/invite:ro
    command:
      - |
        clearradius job join "$$(cat /invite/text)"
        exec clearradius job submit --site site-a --site site-b --site site-c \
          --purpose "Compose trial" --watch $$JOB_OPTIONS

  # The target's owner fetches the result. Root, to give the files to the owner of this checkout.
  report:
    <<: *container
    depends_on:
      analyst: {condition: service_completed_successfully}
    user: "0"
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    network_mode: none
    volumes:
      - state-a:/state
      - ./out:/out
      - ./docker-compose.yml:/owner:ro
    command:
      - |
        clearradius site results --out /out
        chown --no-dereference --from=0 --reference=/owner /out /out/*
        echo "Open out/report.html. The federation runs on until you stop it."

networks:
  link-a: {internal: true}
  link-b: {internal: true}
  link-c: {internal: true}
  link-analyst: {internal: true}

volumes:
  state-coordinator:
  state-a:
  state-b:
  state-c:
  state-analyst:
  invite-a:
  invite-b:
  invite-c:
  invite-analyst:
  fingerprint-a:
  fingerprint-b:
  fingerprint-c:
  demo-a:
  demo-b:
  demo-c:
