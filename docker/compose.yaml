name: edgediag

# Both use the host's network, so that what binds to 127.0.0.1 can be reached only from this
# machine. Behind published ports they would have to listen on every address of their containers.
x-confined: &confined
  network_mode: host
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  edgediag:
    <<: *confined
    image: edgediag
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: runtime
    depends_on: [mosquitto]
    stop_grace_period: 30s
    tmpfs: [/tmp]
    volumes:
      - ./config:/etc/edgediag:ro
      - state:/var/lib/edgediag
      # Unlike `devices`, this follows a replug and lets the service start without its sensor.
      - /dev:/host/dev:ro
      # For audio inputs:
      # - /dev/snd:/dev/snd
    device_cgroup_rules:
      - c 166:* rw # ttyACM
      - c 188:* rw # ttyUSB
      - c 116:* rw # ALSA
    # The host's dialout and audio groups, as Debian and Ubuntu number them.
    group_add: ["20", "29"]

  mosquitto:
    <<: *confined
    image: eclipse-mosquitto:2
    user: "1883:1883"
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - broker:/mosquitto/data

volumes:
  state:
  broker:
