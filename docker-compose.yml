# A coordinator, an analyst, three sites that cluster and one that only describes, each on a network
# of its own. `docker compose up` proposes a study, runs one job and leaves the result in ./out.
# docs/deploy.md lists the variables.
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
  healthcheck:
    <<: *health
    # Every start of a container gets an empty /dev/shm that any user can write.
    test: [CMD, test, -e, /dev/shm/joined]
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
        clearradius site join "$$(cat /invite/text)" --table "$$1"
        touch /state/enrolled
      fi
      touch /dev/shm/joined
      until [ -s /code/text ]; do sleep 0.2; done
      clearradius site approve "Compose trial" --code "$$(cat /code/text)"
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
      - invite-d:/handover/invite-d
      - invite-analyst:/handover/invite-analyst
      - study-code:/handover/study-code
      - demo-a:/demo/a
      - demo-b:/demo/b
      - demo-c:/demo/c
      - demo-d:/demo/d
    command:
      - |
        chmod 1777 /handover/*
        [ -e /demo/d/demo.csv ] || python - <<END
        import pathlib, shutil
        from clearradius.demo.datasets import demo_cultivars, write_demo_tables
        files = list(write_demo_tables(pathlib.Path("/tmp")).values())
        ids = [line.partition(",")[0] for line in files[0].read_text().splitlines()[1:]]
        words = ["ABC"[number] for number in demo_cultivars()]
        for site, file in zip("abc", files):
            shutil.move(file, f"/demo/{site}/demo.csv")
        with open("/demo/d/demo.csv", "w") as registry:
            print("id,cultivar", *map(",".join, zip(ids, words)), sep="\n", file=registry)
        END

  # Each invite goes to a volume that only its member shares. The study code does not pass here.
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
    networks: [link-a, link-b, link-c, link-d, link-analyst]
    sysctls: {net.ipv4.ip_forward: 0}
    volumes:
      - state-coordinator:/state
      - invite-a:/invites/site-a
      - invite-b:/invites/site-b
      - invite-c:/invites/site-c
      - invite-d:/invites/site-d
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
        for name in site-a site-b site-c site-d analyst; do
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
      - study-code:/code:ro

  site-b:
    <<: *site
    environment: {SITE: site-b, no_proxy: coordinator}
    networks: [link-b]
    volumes:
      - ${SITE_B:-demo-b}:/table:ro
      - state-b:/state
      - invite-b:/invite:ro
      - study-code:/code:ro

  site-c:
    <<: *site
    environment: {SITE: site-c, no_proxy: coordinator}
    networks: [link-c]
    volumes:
      - ${SITE_C:-demo-c}:/table:ro
      - state-c:/state
      - invite-c:/invite:ro
      - study-code:/code:ro

  # It only describes the clusters. In the demo it holds the cultivars.
  site-d:
    <<: *site
    environment: {SITE: site-d, no_proxy: coordinator}
    networks: [link-d]
    volumes:
      - ${SITE_D:-demo-d}:/table:ro
      - state-d:/state
      - invite-d:/invite:ro
      - study-code:/code:ro

  analyst:
    <<: *container
    depends_on:
      site-a: {condition: service_healthy}
      site-b: {condition: service_healthy}
      site-c: {condition: service_healthy}
      site-d: {condition: service_healthy}
    environment:
      JOB_OPTIONS: ${JOB_OPTIONS:---clusters 3}
      SITE_A: ${SITE_A:-}
      SITE_D: ${SITE_D:-}
      no_proxy: coordinator
    networks: [link-analyst]
    volumes:
      - state-analyst:/state
      - invite-analyst:/invite:ro
      - study-code:/code
    command:
      - |
        clearradius job join "$$(cat /invite/text)"
        sites="--site site-a --site site-b --site site-c"
        # The terms never change, so every run gives the same code.
        proposed=$$(clearradius job propose "Compose trial" $$sites --describe site-d \
          --release-in-advance --max-jobs 1000 --until 2099-12-31)
        echo "$$proposed"
        echo "$${proposed##* }" > /code/next && mv /code/next /code/text
        # The demo's cultivars cannot describe your own records.
        [ -n "$$SITE_A" ] && [ -z "$$SITE_D" ] || sites="$$sites --describe site-d"
        clearradius job submit $$sites --purpose "Compose trial" --watch $$JOB_OPTIONS
        # Each site's statistics follow the job's end, and the report grows as they arrive.
        for attempt in $$(seq 20); do
          sleep 1
          fetched=$$(clearradius job results --out /state/report 2>&1) || continue
          case $$fetched in *"Not in it yet"*) ;; *) break ;; esac
        done
        echo "$$fetched"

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
  link-d: {internal: true}
  link-analyst: {internal: true}

volumes:
  state-coordinator:
  state-a:
  state-b:
  state-c:
  state-d:
  state-analyst:
  invite-a:
  invite-b:
  invite-c:
  invite-d:
  invite-analyst:
  study-code:
  demo-a:
  demo-b:
  demo-c:
  demo-d:
