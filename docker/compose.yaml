# SCANS=/path/to/scans WORK=/path/to/results RUN_AS=$(id -u):$(id -g) \
#     docker compose -f docker/compose.yaml run --rm train
x-adpu: &adpu
  image: adpu
  user: ${RUN_AS:?set RUN_AS to your uid:gid}
  platform: linux/amd64
  shm_size: 2gb
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  volumes:
    - ${SCANS:?set SCANS to the folder of scans}:/scans:ro
    - ${WORK:?set WORK to a folder for the results}:/work

services:
  train-cpu: &train
    <<: *adpu
    profiles: [train]  # so that "up" starts the review app alone
    network_mode: none
    command: [train, --mri-dir, /scans, --out, /work/run, --resume]

  train:
    <<: *train
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

  review:
    <<: *adpu
    command: [review, /work/run, --host, 0.0.0.0]
    environment: [ADPU_REVIEW_PASSWORD]
    ports: ["127.0.0.1:8501:8501"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        # A healthy app answers with its login page.
        - >-
          from http.client import HTTPConnection; app = HTTPConnection("127.0.0.1", 8501, timeout=5);
          app.request("GET", "/"); assert app.getresponse().status == 401
      interval: 30s
      start_period: 30s
